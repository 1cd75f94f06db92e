import { MessagesSquare } from "lucide-react";
import { Link, useLocation } from "react-router";
import { formatDuration, formatNumber } from "../ui/format";
import { Badge } from "../ui/Layout";
import { Time } from "../ui/Time";
import { turnPath, turnsPath } from "./address";
import { Outcome, originOf, questionOf, Ratings, resultOf, type Turn, userOf } from "./marks";

interface ListProps {
  turns: Turn[];
  isGrouped: boolean;
  search: string;
}

export function TurnList({ turns, isGrouped, search }: ListProps) {
  const groups = new Map<string, Turn[]>();
  for (const turn of turns) {
    // Callers choose their own conversation ids, so two callers' can be the same.
    const key =
      isGrouped && turn.conversation_id ? JSON.stringify([turn.requester, turn.conversation_id]) : turn.id;
    groups.set(key, [...(groups.get(key) ?? []), turn]);
  }
  const terms = termsOf(search);
  return (
    <table className="table turn-list" aria-label="Turns">
      <thead>
        <tr>
          <th scope="col">Question and answer</th>
          <th scope="col" className="turn-marks">
            <span className="visually-hidden">Status and ratings</span>
          </th>
          <th scope="col" className="turn-user">
            User
          </th>
          <th scope="col" className="turn-version">
            Version
          </th>
          <th scope="col" className="number turn-figure">
            Latency
          </th>
          <th scope="col" className="number turn-figure">
            Tokens
          </th>
          <th scope="col" className="number turn-time">
            Time
          </th>
        </tr>
      </thead>
      {[...groups].map(([key, group]) => (
        <tbody key={key} className={group.length > 1 ? "conversation" : undefined}>
          {group[0] && group.length > 1 && <ConversationHead turn={group[0]} count={group.length} />}
          {group.map((turn) => (
            <Row key={turn.id} turn={turn} terms={terms} />
          ))}
        </tbody>
      ))}
    </table>
  );
}

function ConversationHead({ turn, count }: { turn: Turn; count: number }) {
  return (
    <tr>
      <th scope="rowgroup" colSpan={7}>
        <Link to={turnsPath(turn.endpoint ?? "", { conversation: turn.conversation_id })}>
          <MessagesSquare aria-hidden />
          {count} turns of conversation <span className="truncate">{turn.conversation_id}</span>
        </Link>
      </th>
    </tr>
  );
}

function Row({ turn, terms }: { turn: Turn; terms?: RegExp }) {
  const { search } = useLocation();
  const hasTokens = turn.input_tokens != null || turn.output_tokens != null;
  const isFailed = turn.outcome === "error";
  return (
    <tr>
      <td>
        <Link className="row-link truncate" to={turnPath(turn)} state={{ list: search }} dir="auto">
          <Marked text={questionOf(turn)} terms={terms} />
        </Link>
        <span className={isFailed ? "truncate failed" : "truncate muted"} dir="auto">
          <Marked text={resultOf(turn)} terms={terms} />
        </span>
      </td>
      <td className="turn-marks">
        <span className="row end">
          {turn.origin !== "api" && <Badge>{originOf(turn)}</Badge>}
          {turn.outcome !== "ok" && <Outcome turn={turn} />}
          <Ratings turn={turn} />
        </span>
      </td>
      <td className="turn-user muted">
        <span className="truncate">{userOf(turn)}</span>
      </td>
      <td className="turn-version muted">
        <span className="truncate">
          <bdi>{turn.version ?? "–"}</bdi>
        </span>
      </td>
      <td className="number turn-figure muted">{formatDuration(turn.duration_ms)}</td>
      <td className="number turn-figure turn-tokens muted">
        {formatNumber(hasTokens ? (turn.input_tokens ?? 0) + (turn.output_tokens ?? 0) : null)}
      </td>
      <td className="number turn-time muted">
        <Time at={turn.started_at} />
      </td>
    </tr>
  );
}

function termsOf(search: string): RegExp | undefined {
  const terms = [...search.matchAll(/"([^"]+)"|(\S+)/g)].map(([, phrase, word]) => phrase ?? word ?? "");
  const escaped = terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return terms.length ? new RegExp(`(${escaped.join("|")})`, "i") : undefined;
}

const LEAD_CHARS = 30;

/** With the search's words marked. It starts near the first of them, which one line might not reach. */
function Marked({ text, terms }: { text: string; terms?: RegExp }) {
  if (!terms) return text;
  const first = text.search(terms);
  const shown = first > 2 * LEAD_CHARS ? `…${text.slice(first - LEAD_CHARS)}` : text;
  return shown.split(terms).map((piece, index) => (index % 2 ? <mark key={index}>{piece}</mark> : piece));
}
