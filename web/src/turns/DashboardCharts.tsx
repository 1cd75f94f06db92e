import type { Schemas } from "../api/client";
import { Chart, type ChartProps, chartColor } from "../ui/Chart";
import { formatDuration, formatNumber, formatPercent, plural } from "../ui/format";
import { Card } from "../ui/Layout";
import { type Figures, judgesOf, rates, type Score, sum, type VersionFigures, wideSteps } from "./figures";

export const PERCENTILES = { p50: "Median", p95: "95th", p99: "99th" };
export type Percentile = keyof typeof PERCENTILES;

const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
// As many as there are chart colours.
export const MOST_LINES = 6;
const MOST_BARS = 3;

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

type Step = Schemas["TrafficFigures"];

export function rankOf(percentile: Percentile): string {
  return percentile === "p50" ? "median" : `${PERCENTILES[percentile]} percentile`;
}

export function DashboardCharts({ figures, versions, percentile }: ChartsProps) {
  const runs = wideSteps(figures.moments);
  const wide = runs.map((run) => run[0] ?? 0);
  const each = `Per ${stepName(figures.step * (runs[0]?.length ?? 1))}`;
  const counts = (read: (step: Step) => number) => ({
    versions,
    x: wide,
    format: formatCompact,
    kind: versions.length <= MOST_BARS ? ("bars" as const) : ("line" as const),
    values: ({ total, steps }: VersionFigures) => (read(total) ? wideSteps(steps.map(read)).map(sum) : []),
  });
  const times = (name: "duration" | "first_token") => ({
    versions,
    x: figures.moments,
    format: formatDuration,
    description: `Of answered turns, ${rankOf(percentile)}`,
    values: ({ steps }: VersionFigures) => steps.map((step) => step[`${name}_${percentile}`]),
  });
  const shares = { versions, x: wide, format: formatPercent };
  const mean = (score?: Score) => (score ? rates(score.sums, score.counts) : []);
  return (
    <div className="grid dashboard-charts">
      <ByVersion title="Turns" description={each} {...counts((step) => step.turns)} />
      <ByVersion
        title="Errors"
        description="Share of turns that failed"
        {...shares}
        values={({ steps }) =>
          rates(
            steps.map((step) => step.errors),
            steps.map((step) => step.turns),
          )
        }
      />
      <ByVersion title="Latency" {...times("duration")} />
      <ByVersion title="Time to first token" {...times("first_token")} />
      <ByVersion
        title="Tokens"
        description={`${each}, in and out`}
        {...counts((step) => step.input_tokens + step.output_tokens)}
      />
      <ByVersion
        title="Ratings"
        description="Share of ratings that are good"
        {...shares}
        values={({ ratings }) => mean(ratings[0])}
      />
      {judgesOf(versions).map(({ name, isPassRate }) => (
        <ByVersion
          key={name}
          title={name}
          description={isPassRate ? "Share that the judge passed" : "The judge's mean score"}
          {...shares}
          format={isPassRate ? formatPercent : formatNumber}
          values={({ scores }) => mean(scores.find((score) => score.name === name))}
        />
      ))}
    </div>
  );
}

interface ByVersionProps extends Pick<ChartProps, "x" | "format" | "kind"> {
  title: string;
  description: string;
  versions: VersionFigures[];
  values: (version: VersionFigures) => (number | null)[];
}

function ByVersion({ title, description, versions, values, ...chart }: ByVersionProps) {
  const series = versions
    .map((version) => ({ label: version.label, color: version.color, values: values(version) }))
    .filter((one) => one.values.some((value) => value !== null));
  return (
    <Card title={title} description={description}>
      {series.length ? (
        <Chart label={`${title} over time, by version`} series={series} height={180} {...chart} />
      ) : (
        <p className="chart-none muted">Nothing was recorded in this time.</p>
      )}
    </Card>
  );
}

function stepName(ms: number): string {
  const minutes = ms / 60_000;
  const [count, unit] =
    minutes < 60 ? [minutes, "minute"] : minutes < 1440 ? [minutes / 60, "hour"] : [minutes / 1440, "day"];
  return count === 1 ? unit : plural(count, unit);
}
