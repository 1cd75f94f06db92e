import type { Schemas } from "../api/client";
import { Chart, chartColor } from "../ui/Chart";
import { formatDuration, formatNumber, formatPercent, plural } from "../ui/format";
import { Card } from "../ui/Layout";
import { type Figures, judgesOf, rateSteps, rates, type Score, type VersionFigures } from "./figures";

export const PERCENTILES = { p50: "Median", p95: "95th", p99: "99th" };
export type Percentile = keyof typeof PERCENTILES;

const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
// As many as there are chart colours.
export const MOST_LINES = 6;

export function formatCompact(value: number): string {
  return COMPACT.format(value);
}

/** The busiest versions, in their own order, each with a colour of its own. */
export function drawn(versions: VersionFigures[]): VersionFigures[] {
  if (versions.length <= MOST_LINES) return versions;
  const busiest = versions.toSorted((a, b) => b.total.turns - a.total.turns).slice(0, MOST_LINES);
  return versions
    .filter((one) => busiest.includes(one))
    .map((one, index) => ({ ...one, color: chartColor(index) }));
}

interface ChartsProps {
  figures: Figures;
  versions: VersionFigures[];
  percentile: Percentile;
}

type Values = (version: VersionFigures) => (number | null)[];

export function DashboardCharts({ figures, versions, percentile }: ChartsProps) {
  const { moments } = figures;
  const rateMoments = rateSteps(moments).map((run) => run[0] ?? 0);
  const each = `Per ${stepName(figures.step)}`;
  const rank = percentile === "p50" ? "Median" : `${PERCENTILES[percentile]} percentile`;
  const column =
    <T,>(read: (step: Schemas["TrafficFigures"]) => T) =>
    (version: VersionFigures) =>
      version.steps.map(read);
  const turns = column((step) => step.turns);
  const mean = (score?: Score) => (score ? rates(score.sums, score.counts) : []);

  function chart(
    title: string,
    description: string,
    values: Values,
    format: (value: number) => string,
    x = moments,
  ) {
    const series = versions
      .map((version) => ({ label: version.label, color: version.color, values: values(version) }))
      .filter((one) => one.values.some((value) => value !== null));
    return (
      <Card title={title} description={description}>
        {series.length ? (
          <Chart label={`${title} over time, by version`} {...{ x, series, format }} height={180} />
        ) : (
          <p className="chart-none muted">Nothing was recorded in this time.</p>
        )}
      </Card>
    );
  }
  const tokens: Values = (version) =>
    version.total.input_tokens + version.total.output_tokens > 0
      ? version.steps.map((step) => step.input_tokens + step.output_tokens)
      : [];
  const errors: Values = (version) => rates(column((step) => step.errors)(version), turns(version));
  return (
    <div className="grid dashboard-charts">
      {chart("Turns", each, turns, formatCompact)}
      {chart("Errors", "Share of turns that failed", errors, formatPercent, rateMoments)}
      {chart(
        "Latency",
        `${rank} of answered turns`,
        column((step) => step[`duration_${percentile}`]),
        formatDuration,
      )}
      {chart(
        "Time to first token",
        `${rank} of answered turns`,
        column((step) => step[`first_token_${percentile}`]),
        formatDuration,
      )}
      {chart("Tokens", `${each}, in and out`, tokens, formatCompact)}
      {chart(
        "Ratings",
        "Share of ratings that are good",
        (version) => mean(version.ratings[0]),
        formatPercent,
        rateMoments,
      )}
      {judgesOf(versions).map(({ name, isPassRate }) => (
        <div key={name} className="grid">
          {chart(
            name,
            isPassRate ? "Share that the judge passed" : "The judge's mean score",
            (version) => mean(version.scores.find((score) => score.name === name)),
            isPassRate ? formatPercent : formatNumber,
            rateMoments,
          )}
        </div>
      ))}
    </div>
  );
}

function stepName(ms: number): string {
  const minutes = ms / 60_000;
  const [count, unit] =
    minutes < 60 ? [minutes, "minute"] : minutes < 1440 ? [minutes / 60, "hour"] : [minutes / 1440, "day"];
  return count === 1 ? unit : plural(count, unit);
}
