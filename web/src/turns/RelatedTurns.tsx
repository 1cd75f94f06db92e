/** The turns around one turn: the rest of its conversation, the turn that asked for it, and those it asked for. */

import { useQuery } from "@tanstack/react-query";
import { Link, useLocation } from "react-router";
import { Card } from "../ui/Layout";
import { Loaded } from "../ui/States";
import { turnPath, turnsPath } from "./address";
import { Outcome, questionOf, Ratings, resultOf, type Turn } from "./marks";
import { findTurns } from "./queries";

const EACH_WAY = 20;

export function Conversation({ endpoint, turn }: { endpoint: string; turn: Turn }) {
  const filters = { conversation: turn.conversation_id, user: turn.requester };
  const query = useQuery({
    queryKey: ["turns", endpoint, "around", turn.id],
    queryFn: async ({ signal }) => {
      const [earlier, later] = await Promise.all([
        findTurns(endpoint, { ...filters, until: turn.started_at, limit: EACH_WAY }, signal),
        findTurns(endpoint, { ...filters, since: turn.started_at, limit: 200 }, signal),
      ]);
      // Lists run from the newest, so a very long conversation's may stop short of this turn.
      const following = later.next_cursor ? [turn] : later.turns.slice(-EACH_WAY);
      const hasMore = Boolean(earlier.next_cursor) || following.length < later.turns.length;
      return { turns: [...following, ...earlier.turns].reverse(), hasMore };
    },
  });
  return (
    <Card
      flush
      title="Conversation"
      actions={query.data?.hasMore && <Link to={turnsPath(endpoint, filters)}>See all its turns</Link>}
    >
      <Loaded query={query}>
        {({ turns }) => <TurnLinks label="Conversation" turns={turns} current={turn} />}
      </Loaded>
    </Card>
  );
}

export function LinkedTurns({ title, turns }: { title: string; turns: Turn[] }) {
  if (turns.length === 0) return null;
  return (
    <Card flush title={title}>
      <TurnLinks label={title} turns={turns} />
    </Card>
  );
}

/** Within its list only: `scrollIntoView` would move the page too. */
function centre(item: HTMLLIElement | null) {
  item?.parentElement?.scrollTo(0, item.offsetTop - item.parentElement.clientHeight / 2);
}

/** Without a `current` turn, they are other endpoints' turns. */
function TurnLinks({ label, turns, current }: { label: string; turns: Turn[]; current?: Turn }) {
  const { state } = useLocation();
  return (
    <ol className="turn-links" aria-label={label}>
      {turns.map((turn) => (
        <li key={turn.id} ref={turn.id === current?.id ? centre : undefined}>
          <Link
            to={turnPath(turn)}
            state={current && state}
            aria-current={turn.id === current?.id ? "page" : undefined}
            onClick={() => scrollTo(0, 0)}
          >
            <span className="grow">
              <span className="truncate" dir="auto">
                {!current && <strong>{turn.endpoint}: </strong>}
                {questionOf(turn)}
              </span>
              <span className="truncate muted small-text" dir="auto">
                {resultOf(turn)}
              </span>
            </span>
            {turn.outcome !== "ok" && <Outcome turn={turn} />}
            <Ratings turn={turn} />
          </Link>
        </li>
      ))}
    </ol>
  );
}
