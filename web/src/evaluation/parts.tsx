/** Small parts that several of the evaluation pages have. */

import type { UseInfiniteQueryResult } from "@tanstack/react-query";
import { ArrowLeft } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { Button } from "../ui/Button";
import { formatNumber, formatPercent } from "../ui/format";
import { Badge, type Tone } from "../ui/Layout";
import { ErrorState, Loading } from "../ui/States";
import { isUnderWay, type Run } from "./queries";

const VERDICTS: Record<string, [Tone, string]> = {
  yes: ["good", "Passed"],
  no: ["bad", "Failed"],
  error: ["warn", "Error"],
  measured: ["info", "Measured"],
};

/** `context_sufficiency` becomes "Context sufficiency". */
export function inWords(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** A share as a percentage; a measure of the user's own as it is. */
export function formatScore(value: number | null, isShare: boolean): string {
  return isShare ? formatPercent(value) : formatNumber(value);
}

export function Verdict({ status }: { status: string }) {
  const [tone, label] = VERDICTS[status] ?? ["neutral", "Not scored"];
  return <Badge tone={tone}>{label}</Badge>;
}

export function RunState({ run }: { run: Run }) {
  if (isUnderWay(run)) {
    return (
      <span className="run-progress">
        <progress aria-label={`Progress of run ${run.number}`} value={run.done} max={run.total} />
        {run.state === "waiting" ? "Waiting" : `${formatNumber(run.done)} of ${formatNumber(run.total)}`}
      </span>
    );
  }
  if (run.state !== "done")
    return <Badge tone={run.state === "failed" ? "bad" : "warn"}>{inWords(run.state)}</Badge>;
  return (
    <span className="run-progress">
      {formatNumber(run.summary?.judges.overall?.yes)} of {formatNumber(run.done)} passed
    </span>
  );
}

export function Back({ to, children }: { to: string; children: ReactNode }) {
  return (
    <Link className="evaluation-back" to={to}>
      <ArrowLeft aria-hidden /> {children}
    </Link>
  );
}

export function Paged<Row>({
  query,
  children,
}: {
  query: UseInfiniteQueryResult<Row[]>;
  children: (rows: Row[]) => ReactNode;
}) {
  if (query.error) return <ErrorState error={query.error} retry={() => query.refetch()} />;
  if (!query.data) return <Loading />;
  return (
    <>
      {children(query.data)}
      {query.hasNextPage && <More busy={query.isFetchingNextPage} onClick={() => query.fetchNextPage()} />}
    </>
  );
}

export function More({ busy, onClick }: { busy?: boolean; onClick: () => void }) {
  return (
    <div className="evaluation-more">
      <Button {...{ busy, onClick }}>Show more</Button>
    </div>
  );
}

/** Users' words, cut to a few lines. */
export function Excerpt({ children, muted }: { children: ReactNode; muted?: boolean }) {
  return (
    <span className={muted ? "excerpt muted" : "excerpt"} dir="auto">
      {children}
    </span>
  );
}

export function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

export function textsOf(value: unknown): string[] {
  return Array.isArray(value) ? value.map(String) : [];
}
