/** The small signs that say how a turn went. */

import { ThumbsDown, ThumbsUp } from "lucide-react";
import type { Schemas } from "../api/client";
import { Badge } from "../ui/Layout";

export type Turn = Schemas["TurnSummary"];

export const OUTCOMES = { ok: "Answered", error: "Failed", cancelled: "Stopped" };
export const ORIGINS: Record<string, string> = {
  api: "API",
  playground: "Playground",
  review: "Review app",
  mcp: "MCP",
  teams: "Teams",
  evaluation: "Evaluation",
  rehearsal: "Rehearsal",
};
const TONES = { ok: "good", error: "bad", cancelled: "warn" } as const;

export function Outcome({ turn }: { turn: Turn }) {
  return (
    <Badge dot tone={TONES[turn.outcome]}>
      {OUTCOMES[turn.outcome]}
    </Badge>
  );
}

export function Ratings({ turn }: { turn: Turn }) {
  return (
    <>
      {turn.positive > 0 && (
        <Badge tone="good">
          <ThumbsUp aria-hidden /> {turn.positive} <span className="visually-hidden">rated good</span>
        </Badge>
      )}
      {turn.negative > 0 && (
        <Badge tone="bad">
          <ThumbsDown aria-hidden /> {turn.negative} <span className="visually-hidden">rated bad</span>
        </Badge>
      )}
    </>
  );
}

export function originOf(turn: Turn): string {
  return ORIGINS[turn.origin] ?? turn.origin;
}

export function userOf(turn: Turn): string {
  return turn.user_id ?? turn.requester;
}

const MARKDOWN_MARKS = /\*\*|`+|^#+ |^[|: -]*-[|: -]*$/gm;

/** For one line of a list: the error, or the answer without its loudest Markdown. */
export function resultOf(turn: Turn): string {
  return turn.outcome === "error" ? (turn.error ?? "") : (turn.answer ?? "").replace(MARKDOWN_MARKS, "");
}

export function questionOf(turn: Turn): string {
  return turn.question?.trim() || "(no question)";
}
