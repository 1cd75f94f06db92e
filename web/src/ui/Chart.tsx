import { useEffect, useRef, useSyncExternalStore } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { formatNumber, formatTime } from "./format";

export interface Series {
  label: string;
  values: (number | null)[];
  /** The name of a CSS variable, such as `--bad`. By default, the next of the chart colours. */
  color?: string;
}

export interface ChartProps {
  /** What a screen reader says. */
  label: string;
  /** Moments in milliseconds, ascending; or the names of categories. */
  x: number[] | string[];
  series: Series[];
  kind?: "line" | "bars";
  format?: (value: number) => string;
  height?: number;
}

const DARK = matchMedia("(prefers-color-scheme: dark)");
const FONT = "11px Inter, system-ui, sans-serif";

export function chartColor(index: number): string {
  return `--chart-${(index % 6) + 1}`;
}

export function Chart(props: ChartProps) {
  const box = useRef<HTMLDivElement>(null);
  const isDark = useSyncExternalStore(onSchemeChange, () => DARK.matches);
  const drawing = JSON.stringify([props.x, props.series, props.kind, props.height, isDark]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it is drawn again only when its values change.
  useEffect(() => {
    const element = box.current as HTMLDivElement;
    const x = props.x.map((value, index) => (typeof value === "string" ? index : value));
    const plot = new uPlot(options(props, element), [x, ...props.series.map((one) => one.values)], element);
    const observer = new ResizeObserver(() =>
      plot.setSize({ width: element.clientWidth, height: plot.height }),
    );
    observer.observe(element);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [drawing]);
  return <div ref={box} className="chart" role="img" aria-label={props.label} />;
}

function onSchemeChange(notify: () => void) {
  DARK.addEventListener("change", notify);
  return () => DARK.removeEventListener("change", notify);
}

function options(props: ChartProps, element: HTMLElement): uPlot.Options {
  const { x, series, kind, format = formatNumber, height = 200 } = props;
  const color = (name: string) => getComputedStyle(element).getPropertyValue(name);
  const isTime = typeof x[0] !== "string";
  const nameAt = (index: number) => String(x[index] ?? "");
  const axis = { stroke: color("--muted"), font: FONT, ticks: { show: false } };
  const categories: uPlot.Axis = {
    incrs: [1, 2, 5, 10, 20, 50, 100, 500, 1000, 10_000],
    values: (_, ticks) => ticks.map((tick) => nameAt(tick).slice(0, 14)),
  };
  const half = isTime ? shortestStep(x as number[]) / 2 : 0.5;
  return {
    width: element.clientWidth,
    height,
    ms: 1,
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { time: isTime, range: (_, low, high) => [low - half, high + half] },
      y: { range: (_, low, high) => [Math.min(0, low * 1.1), Math.max(0, high * 1.1) || (low < 0 ? 0 : 1)] },
    },
    axes: [
      { ...axis, grid: { show: false }, space: 70, size: isTime ? 38 : 28, ...(isTime ? {} : categories) },
      {
        ...axis,
        grid: { stroke: color("--border"), width: 1 },
        size: (_, labels) => 16 + 6.5 * Math.max(2, ...(labels ?? []).map((label) => label.length)),
        values: (_, ticks) => ticks.map((tick) => format(tick)),
      },
    ],
    series: [
      { label: " ", value: (_, at) => (at == null ? "" : isTime ? formatTime(at) : nameAt(at)) },
      ...series.map((one, index): uPlot.Series => {
        const stroke = color(one.color ?? chartColor(index));
        const look =
          kind === "bars"
            ? { fill: stroke, width: 0, points: { show: false }, paths: bars(index, series.length, half * 2) }
            : { width: 2, spanGaps: true, points: { size: 5, fill: stroke, space: 4 } };
        return {
          label: one.label,
          stroke,
          value: (_, value) => (value == null ? "" : format(value)),
          ...look,
        };
      }),
    ],
  };
}

function shortestStep(moments: number[]): number {
  const steps = moments.slice(1).map((moment, index) => moment - Number(moments[index]));
  return steps.reduce((least, step) => Math.min(least, step), steps[0] ?? 60_000);
}

/** The bars of several series stand side by side within each step of the x axis. */
function bars(index: number, count: number, step: number) {
  const width = (step * 0.7) / count;
  return uPlot.paths.bars?.({
    radius: 0.03,
    disp: {
      x0: { unit: 1, values: (plot) => Array.from(plot.data[0], (x) => x - step * 0.35 + index * width) },
      size: { unit: 1, values: () => [width] },
    },
  });
}
