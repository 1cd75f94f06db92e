import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChartLine } from "lucide-react";
import { Link } from "react-router";
import { useEndpoint } from "../endpoints/queries";
import { formatDuration, formatNumber, formatPercent, plural } from "../ui/format";
import { Card, Stat } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Segmented } from "../ui/Tabs";
import { turnsPath, useAddress } from "./address";
import {
  DashboardCharts,
  drawn,
  formatCompact,
  MOST_LINES,
  PERCENTILES,
  type Percentile,
  rankOf,
} from "./DashboardCharts";
import { REAL_TRAFFIC, VersionChoice } from "./Filters";
import {
  type Figures,
  judgesOf,
  loadFigures,
  ratio,
  type Score,
  sum,
  totalOf,
  type VersionFigures,
} from "./figures";
import { rangeIn, TimeRange } from "./TimeRange";
import "./turns.css";

const USUAL_RANGE = "24h";
const REFRESH_MS = 30_000;

export function DashboardPage() {
  const { name } = useEndpoint();
  const address = useAddress();
  const range = rangeIn(address, USUAL_RANGE);
  const version = address.get("version");
  const percentile = (Object.keys(PERCENTILES).find((key) => key === address.get("percentile")) ??
    "p50") as Percentile;
  const query = useQuery({
    queryKey: ["turns", name, "figures", range],
    queryFn: ({ signal }) => loadFigures(name, range, signal),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });
  const turnsWith = (filters: Record<string, string>) =>
    turnsPath(name, { ...range, version, origin: REAL_TRAFFIC, ...filters });
  return (
    <div className="stack">
      <div className="filters">
        <TimeRange address={address} usual={USUAL_RANGE} />
        <VersionChoice endpoint={name} address={address} />
        <div className="filter-end">
          <Segmented
            label="Percentile of times"
            options={PERCENTILES}
            value={percentile}
            onChange={(value) => address.change({ percentile: value })}
          />
        </div>
      </div>
      <div className="stack" aria-busy={query.isPlaceholderData}>
        <Loaded query={query}>
          {(figures) => {
            const chosen = version ? figures.versions.findLast((one) => one.name === version) : undefined;
            const versions = version ? (chosen ? [chosen] : []) : figures.versions;
            const lines = drawn(versions);
            return (
              <>
                <Refusals refusals={figures.refusals} />
                {versions.length === 0 ? (
                  <Card flush>
                    <Empty title="No turns in this time" icon={ChartLine}>
                      <p>Choose a longer time, or call the endpoint.</p>
                    </Empty>
                  </Card>
                ) : (
                  <>
                    <Totals of={chosen ?? figures.overall} {...{ percentile, turnsWith }} />
                    <Card flush>
                      <Versions {...{ versions, lines, percentile }} />
                    </Card>
                    <DashboardCharts figures={figures} versions={lines} percentile={percentile} />
                  </>
                )}
                <p className="muted small-text">
                  Evaluations and rehearsals are not counted.
                  {lines.length < versions.length && ` The charts show the ${MOST_LINES} busiest versions.`}
                </p>
              </>
            );
          }}
        </Loaded>
      </div>
    </div>
  );
}

interface TotalsProps {
  of: Figures["overall"];
  percentile: Percentile;
  turnsWith: (filters: Record<string, string>) => string;
}

function Totals({ of: { total, ratings }, percentile, turnsWith }: TotalsProps) {
  const rated = totalOf(ratings);
  const bad = rated.count - sum(ratings.flatMap((one) => one.sums));
  const rank = rankOf(percentile);
  return (
    <div className="stats">
      <Stat
        label="Turns"
        value={formatNumber(total.turns)}
        note={<Link to={turnsWith({ status: "cancelled" })}>{formatNumber(total.cancelled)} stopped</Link>}
      />
      <Stat
        label="Errors"
        value={formatPercent(ratio(total.errors, total.turns))}
        note={<Link to={turnsWith({ status: "error" })}>{formatNumber(total.errors)} failed</Link>}
      />
      <Stat label="Latency" value={formatDuration(total[`duration_${percentile}`])} note={rank} />
      <Stat label="First token" value={formatDuration(total[`first_token_${percentile}`])} note={rank} />
      <Stat
        label="Tokens"
        value={formatCompact(total.input_tokens + total.output_tokens)}
        note={`${formatCompact(total.input_tokens)} in, ${formatCompact(total.output_tokens)} out`}
      />
      <Stat
        label="Rated good"
        value={formatPercent(rated.mean)}
        note={
          rated.count ? (
            <Link to={turnsWith({ rating: "negative" })}>
              {formatNumber(bad)} bad of {formatNumber(rated.count)}
            </Link>
          ) : (
            "no ratings"
          )
        }
      />
    </div>
  );
}

interface VersionsProps {
  versions: VersionFigures[];
  lines: VersionFigures[];
  percentile: Percentile;
}

function Versions({ versions, lines, percentile }: VersionsProps) {
  const number = (header: string, cell: Column<VersionFigures>["cell"]) => ({
    header,
    cell,
    kind: "number" as const,
  });
  const columns: Column<VersionFigures>[] = [
    {
      header: "Version",
      cell: ({ id, label }) => {
        const color = lines.find((line) => line.id === id)?.color;
        return (
          <span className="nowrap">
            <span className="swatch" style={{ background: color && `var(${color})` }} />
            {label}
          </span>
        );
      },
    },
    number("Turns", ({ total }) => formatNumber(total.turns)),
    number("Errors", ({ total }) => formatPercent(ratio(total.errors, total.turns))),
    number("Latency", ({ total }) => formatDuration(total[`duration_${percentile}`])),
    number("First token", ({ total }) => formatDuration(total[`first_token_${percentile}`])),
    number("Tokens a turn", ({ total }) =>
      formatNumber(Math.round((total.input_tokens + total.output_tokens) / total.turns)),
    ),
    number("Rated good", ({ ratings }) => <Mean scores={ratings} isPassRate />),
    ...judgesOf(versions).map(({ name, isPassRate }) =>
      number(name, ({ scores }) => (
        <Mean scores={scores.filter((one) => one.name === name)} isPassRate={isPassRate} />
      )),
    ),
  ];
  return <Table label="Versions" columns={columns} rows={versions} rowKey={(row) => row.id} />;
}

function Mean({ scores, isPassRate }: { scores: Score[]; isPassRate: boolean }) {
  const { count, mean } = totalOf(scores);
  return (
    <>
      {isPassRate ? formatPercent(mean) : formatNumber(mean)}
      {count > 0 && <span className="muted small-text"> of {formatNumber(count)}</span>}
    </>
  );
}

function Refusals({ refusals }: Pick<Figures, "refusals">) {
  if (refusals.length === 0) return null;
  const countOf = (some: typeof refusals) => sum(some.map((one) => one.count));
  const statuses = [...new Set(refusals.map((one) => one.status_code))].sort();
  const parts = statuses.map(
    (status) =>
      `${formatNumber(countOf(refusals.filter((one) => one.status_code === status)))} with status ${status}`,
  );
  return (
    <Notice tone="warn">
      The server turned away {plural(countOf(refusals), "call")} before any agent ran: {parts.join(", ")}.
    </Notice>
  );
}
