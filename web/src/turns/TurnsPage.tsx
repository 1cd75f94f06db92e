import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, MessagesSquare, RefreshCw, SearchX } from "lucide-react";
import { useRef } from "react";
import { Link, useLocation } from "react-router";
import { useEndpoint } from "../endpoints/queries";
import { Button } from "../ui/Button";
import { Checkbox } from "../ui/Field";
import { plural } from "../ui/format";
import { Card } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";
import { searchOf, turnsPath, useAddress } from "./address";
import { FILTERS, Filters, REAL_TRAFFIC } from "./Filters";
import { findTurns } from "./queries";
import { boundsOf, rangeIn } from "./TimeRange";
import { TurnList } from "./TurnList";
import "./turns.css";

export function TurnsPage() {
  const { name } = useEndpoint();
  const address = useAddress();
  const range = rangeIn(address);
  const given = (names: string[]) =>
    Object.fromEntries(names.filter(address.get).map((each) => [each, address.get(each)]));
  const asked = given([...FILTERS, "cursor"]);
  const real = asked.origin === REAL_TRAFFIC ? { origin: undefined, include_tests: false } : {};
  const query = useQuery({
    queryKey: ["turns", name, "list", asked, range],
    queryFn: ({ signal }) => findTurns(name, { ...asked, ...real, ...boundsOf(range) }, signal),
    placeholderData: keepPreviousData,
  });
  const isNarrowed = Object.keys(asked).length > 0 || range.time !== "";
  const isGrouped = address.get("group") !== "none";
  const list = useRef<HTMLDivElement>(null);
  function toTop() {
    scrollTo(0, 0);
    list.current?.focus({ preventScroll: true });
  }
  const count = query.data?.turns.length;
  return (
    <div className="stack">
      <Filters endpoint={name} address={address} />
      <Card flush>
        <div className="turns-bar row">
          <span className="grow muted small-text" role="status">
            {query.isPlaceholderData ? "Searching…" : count ? `${plural(count, "turn")}, newest first` : ""}
          </span>
          {isNarrowed && (
            <Link className="button small ghost" to={turnsPath(name, given(["group"]))}>
              Clear filters
            </Link>
          )}
          <Checkbox
            label="Group by conversation"
            checked={isGrouped}
            onChange={() => address.change({ ...given(["cursor"]), group: isGrouped ? "none" : "" })}
          />
          <Button small variant="ghost" icon={RefreshCw} label="Refresh" onClick={() => query.refetch()} />
        </div>
        <div ref={list} tabIndex={-1} aria-busy={query.isPlaceholderData}>
          <Loaded query={query}>
            {({ turns }) =>
              turns.length > 0 ? (
                <TurnList turns={turns} isGrouped={isGrouped} search={address.get("q")} />
              ) : isNarrowed ? (
                <Empty title="No turns match" icon={SearchX}>
                  <p>Try fewer words or fewer filters.</p>
                </Empty>
              ) : (
                <Empty title="No turns yet" icon={MessagesSquare}>
                  <p>Every call to this endpoint is kept here, with its answer and its trace.</p>
                  <Link className="button" to={`/playground?endpoint=${name}`}>
                    Ask the first question
                  </Link>
                </Empty>
              )
            }
          </Loaded>
        </div>
      </Card>
      <Paging onTurn={toTop} next={query.isPlaceholderData ? null : query.data?.next_cursor} />
    </div>
  );
}

/** Cursors lead only to older turns, so the way back is kept in the browser's history entry. */
function Paging({ next, onTurn }: { next?: string | null; onTurn: () => void }) {
  const { search, state } = useLocation();
  const { cursor = "", ...filters } = Object.fromEntries(new URLSearchParams(search));
  const trail: string[] = state?.trail ?? [];
  if (!cursor && !next) return null;
  const link = (to: string, way: string[]) => ({
    className: "button",
    to: { search: searchOf({ ...filters, cursor: to }) },
    state: { trail: way },
    onClick: onTurn,
  });
  return (
    <nav className="row end" aria-label="Pages">
      {cursor && (
        <Link {...link(trail.at(-1) ?? "", trail.slice(0, -1))}>
          <ChevronLeft aria-hidden /> {trail.length ? "Newer" : "Newest"}
        </Link>
      )}
      {next && (
        <Link {...link(next, [...trail, cursor])}>
          Older <ChevronRight aria-hidden />
        </Link>
      )}
    </nav>
  );
}
