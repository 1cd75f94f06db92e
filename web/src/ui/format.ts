/** Moments and durations are in milliseconds, as the API gives them. */

const NOTHING = "–";
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const NUMBER = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });
const PERCENT = new Intl.NumberFormat(undefined, { style: "percent", maximumFractionDigits: 1 });
const UNITS = [
  ["year", 31_536_000_000],
  ["month", 2_592_000_000],
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;

type Maybe = number | null | undefined;

export function formatTime(moment: Maybe): string {
  return moment == null ? NOTHING : MOMENT.format(moment);
}

export function formatRelative(moment: number): string {
  const ahead = moment - Date.now();
  const unit = UNITS.find(([, length]) => Math.abs(ahead) >= length);
  if (unit) return RELATIVE.format(Math.round(ahead / unit[1]), unit[0]);
  return ahead > 5000 ? "in a moment" : "just now";
}

export function formatDuration(ms: Maybe): string {
  if (ms == null) return NOTHING;
  if (ms < 1000) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

export function formatNumber(value: Maybe): string {
  return value == null ? NOTHING : NUMBER.format(value);
}

/** From a share between 0 and 1. */
export function formatPercent(share: Maybe): string {
  return share == null ? NOTHING : PERCENT.format(share);
}

export function plural(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}
