/** The dashboard's three answers from the server, joined by version. */

import { api, type Schemas, unwrap } from "../api/client";
import { chartColor } from "../ui/Chart";
import { boundsOf, type Range } from "./TimeRange";

export type Score = Schemas["ScoreSeries"];
export type Figures = Awaited<ReturnType<typeof loadFigures>>;

export interface VersionFigures extends Omit<Schemas["VersionTraffic"], "version"> {
  /** Empty for the requests that reached no version. */
  id: string;
  name?: string;
  label: string;
  color: string;
  ratings: Score[];
  scores: Score[];
}

// A rate over a handful of turns is mostly noise, and bars need room, so both take wider steps.
const MOST_WIDE_STEPS = 32;

export async function loadFigures(name: string, range: Range, signal: AbortSignal) {
  // One end for all three, so that their steps are the same.
  const { since, until = Date.now() + 1 } = boundsOf(range);
  const query = { since, until, utc_offset_hours: Math.round(-new Date().getTimezoneOffset() / 60) };
  const asked = { params: { path: { name }, query }, signal };
  const [traffic, ratings, scores] = await Promise.all([
    unwrap(api.GET("/api/v1/endpoints/{name}/charts/traffic", asked)),
    unwrap(api.GET("/api/v1/endpoints/{name}/charts/ratings", asked)),
    unwrap(api.GET("/api/v1/endpoints/{name}/charts/scores", asked)),
  ]);
  const versions = traffic.versions.map(({ version, ...series }, index): VersionFigures => {
    const isOwn = (score: Score) => score.version?.id === version?.id;
    const isNameShared = traffic.versions.filter((other) => other.version?.name === version?.name).length > 1;
    return {
      ...series,
      id: version?.id ?? "",
      name: version?.name,
      label: version ? version.name + (isNameShared ? ` (${version.number})` : "") : "No version",
      color: chartColor(index),
      ratings: ratings.series.filter(isOwn),
      scores: scores.series.filter(isOwn),
    };
  });
  return {
    moments: Array.from({ length: traffic.count }, (_, index) => traffic.start + index * traffic.step),
    step: traffic.step,
    overall: { ...traffic.overall, ratings: ratings.series },
    refusals: traffic.refusals,
    versions,
  };
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function ratio(part: number, whole: number): number | null {
  return whole ? part / whole : null;
}

export function totalOf(scores: Score[]): { count: number; mean: number | null } {
  const count = sum(scores.flatMap((score) => score.counts));
  return { count, mean: ratio(sum(scores.flatMap((score) => score.sums)), count) };
}

/** Neighbouring steps, in runs of equal length. */
export function wideSteps<T>(steps: T[]): T[][] {
  const length = Math.ceil(steps.length / MOST_WIDE_STEPS);
  return Array.from({ length: Math.ceil(steps.length / length) }, (_, index) =>
    steps.slice(index * length, (index + 1) * length),
  );
}

export function rates(parts: number[], wholes: number[]): (number | null)[] {
  const totals = wideSteps(wholes).map(sum);
  return wideSteps(parts).map((run, index) => ratio(sum(run), totals[index] ?? 0));
}

/** What the judges measure, and whether each is a pass rate in every version. */
export function judgesOf(versions: VersionFigures[]): { name: string; isPassRate: boolean }[] {
  const scores = versions.flatMap((version) => version.scores);
  return [...new Set(scores.map((score) => score.name))].sort().map((name) => ({
    name,
    isPassRate: scores.every((score) => score.name !== name || score.is_pass_rate),
  }));
}
