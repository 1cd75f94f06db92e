/** `custom_outputs.visualization_hints`, drawn. */

import { useMemo, useState } from "react";
import { asText, type Json, objectOf, stringOf } from "../api/json";
import { Chart, chartColor, type Series } from "../ui/Chart";
import { formatNumber, formatPercent } from "../ui/format";
import { Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { Segmented } from "../ui/Tabs";
import { amountOf, columnOf, isBlank, momentOf, rowsOf } from "./rows";
import type { Answer } from "./stream";

const CHART_TYPES = ["line_chart", "bar_chart", "pie_chart"];
const MAX_SERIES = 24;
const MAX_TABLE_ROWS = 200;

type Format = (value: number) => string;

export function Visualization({ answer }: { answer: Answer }) {
  const [view, setView] = useState<"chart" | "table">("chart");
  const { hints, rows, x, ys, group } = useMemo(() => read(answer), [answer]);
  if (!rows.length) {
    return <Notice tone="warn">The agent suggested a chart, but gave no rows with its columns.</Notice>;
  }
  const type = stringOf(hints.visualization_type);
  const formats = objectOf(hints.format);
  const hintOf = (column = "") => {
    const field = Object.keys(formats).find((name) => columnOf(rows, name) === column);
    return objectOf(
      field ? formats[field] : column === x ? formats.x_axis : ys.includes(column) && formats.y_axis,
    );
  };
  const formatOf = (column: string) => formatter(hintOf(column));
  const isNumeric = rows.every((row) => ys.every((y) => isBlank(row[y]) || amountOf(row[y]) !== null));
  const drawn =
    CHART_TYPES.includes(type) && x && ys.length && isNumeric ? plotted(rows, x, ys, group) : undefined;
  const title = drawn ? `${ys.join(", ")} by ${x}` : "Data";
  const format = formatOf(ys[0] ?? "");
  const [whole, ...others] = drawn?.series ?? [];
  const isPie =
    type === "pie_chart" &&
    !others.length &&
    rows.length <= MAX_SERIES &&
    !whole?.values.some((value) => Number(value) < 0);
  return (
    <figure className="visualization stack tight">
      <figcaption className="row">
        <strong className="grow truncate">{title}</strong>
        {drawn && (
          <Segmented
            label="Show as"
            options={{ chart: "Chart", table: "Table" }}
            value={view}
            onChange={setView}
          />
        )}
      </figcaption>
      {!drawn || view === "table" ? (
        <Rows rows={rows} wanted={hints.columns} formatOf={formatOf} />
      ) : isPie && whole ? (
        <Pie label={title} names={drawn.names} values={whole.values.map(Number)} format={format} />
      ) : (
        <Chart
          label={title}
          kind={type === "line_chart" ? "line" : "bars"}
          {...((hintOf(x).type === "datetime" && overTime(drawn.names, drawn.series)) || {
            x: drawn.names,
            series: drawn.series,
          })}
          format={format}
        />
      )}
    </figure>
  );
}

function read(answer: Answer) {
  const hints = objectOf(answer.customOutputs?.visualization_hints);
  const names = (value: unknown) =>
    [value]
      .flat()
      .map((name) => stringOf(name))
      .filter(Boolean);
  const found = rowsOf(answer, [...names(hints.x_axis), ...names(hints.y_axis)]);
  const columns = (value: unknown) => names(value).flatMap((name) => columnOf(found, name) ?? []);
  const sorting = objectOf(hints.sort_by);
  const [key] = columns(sorting.field);
  const direction = sorting.order === "desc" ? -1 : 1;
  const rows = key ? found.toSorted((one, other) => direction * compare(one[key], other[key])) : found;
  return {
    hints,
    rows,
    x: columns(hints.x_axis)[0],
    ys: columns(hints.y_axis),
    group: columns(hints.color_by)[0],
  };
}

function compare(one: unknown, other: unknown): number {
  const [first, second] = [amountOf(one), amountOf(other)];
  if (first !== null && second !== null) return first - second;
  return asText(one).localeCompare(asText(other), undefined, { numeric: true });
}

/** Rows are never added up: a repeated name gets a place of its own on the axis. */
function plotted(rows: Json[], x: string, ys: string[], group?: string) {
  const names: string[] = [];
  const places = new Map<string, number[]>();
  const lines = new Map<string, (number | null)[]>();
  for (const row of rows) {
    for (const y of ys) {
      const name = asText(row[x]);
      const label = group && group !== x ? asText(row[group]) + (ys.length > 1 ? ` ${y}` : "") : y;
      const values = lines.get(label) ?? [];
      const known = places.get(name) ?? [];
      const place = known.find((index) => values[index] === undefined) ?? names.push(name) - 1;
      if (!known.includes(place)) known.push(place);
      values[place] = amountOf(row[y]);
      places.set(name, known);
      lines.set(label, values);
    }
    if (lines.size > MAX_SERIES) return undefined;
  }
  const series = [...lines].map(
    ([label, values]): Series => ({ label, values: names.map((_, index) => values[index] ?? null) }),
  );
  return { names, series };
}

/** The same points on an axis of time, if each name is a moment of its own. */
function overTime(names: string[], series: Series[]) {
  const moments = names.map(momentOf);
  if (moments.some(Number.isNaN) || new Set(moments).size < moments.length) return undefined;
  const order = [...moments.entries()].sort(([, one], [, other]) => one - other);
  return {
    x: order.map(([, moment]) => moment),
    series: series.map((one) => ({ ...one, values: order.map(([index]) => one.values[index] ?? null) })),
  };
}

function formatter({ type, currency }: Json): Format {
  const code = stringOf(currency, "USD");
  if (type !== "currency" || !/^[a-z]{3}$/i.test(code)) return formatNumber;
  return new Intl.NumberFormat(undefined, {
    style: "currency",
    currency: code,
    trailingZeroDisplay: "stripIfInteger",
  }).format;
}

function Rows({
  rows,
  wanted,
  formatOf,
}: {
  rows: Json[];
  wanted: unknown;
  formatOf: (column: string) => Format;
}) {
  const chosen = [wanted].flat().flatMap((name) => columnOf(rows, stringOf(name)) ?? []);
  const columns = [...new Set(chosen.length ? chosen : Object.keys(rows[0] ?? {}))].map((header) => {
    const format = formatOf(header);
    // A year or an id must not gain a separator, nor a small value be rounded away.
    const shown = (value: unknown) =>
      typeof value === "number" && format !== formatNumber ? format(value) : asText(value ?? "");
    return { header, cell: (row: Json) => shown(row[header]) };
  });
  return (
    <>
      <Table
        label="Data"
        columns={columns}
        rows={rows.slice(0, MAX_TABLE_ROWS)}
        rowKey={(_, index) => index}
      />
      {rows.length > MAX_TABLE_ROWS && (
        <p className="muted small-text">
          The first {MAX_TABLE_ROWS} of {formatNumber(rows.length)} rows.
        </p>
      )}
    </>
  );
}

function Pie({
  label,
  names,
  values,
  format,
}: {
  label: string;
  names: string[];
  values: number[];
  format: Format;
}) {
  const sum = (count: number) => values.slice(0, count).reduce((total, value) => total + value, 0);
  const total = sum(values.length) || 1;
  const slices = values.map((_, index) => `var(${chartColor(index)}) 0 ${sum(index + 1) / total}turn`);
  return (
    <div className="pie">
      <div role="img" aria-label={label} style={{ background: `conic-gradient(${slices.join()})` }} />
      <ul>
        {values.map((value, index) => (
          <li key={index} className="row">
            <span className="swatch" style={{ background: `var(${chartColor(index)})` }} />
            <span className="grow truncate">{names[index]}</span>
            {format(value)} <span className="muted">{formatPercent(value / total)}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}
