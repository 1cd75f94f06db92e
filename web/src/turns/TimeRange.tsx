import { Select, TextField } from "../ui/Field";
import type { Address } from "./address";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const RECENT = new Map([
  ["1h", { label: "Last hour", length: HOUR }],
  ["24h", { label: "Last 24 hours", length: DAY }],
  ["7d", { label: "Last 7 days", length: 7 * DAY }],
  ["30d", { label: "Last 30 days", length: 30 * DAY }],
  ["1y", { label: "Last year", length: 365 * DAY }],
]);

/** As the address has it. `since` and `until` are milliseconds, so a link means the same in any time zone. */
export type Range = { time: string; since: string; until: string };

export function rangeIn(address: Address, usual = ""): Range {
  const moment = (name: string) => (/^\d{1,14}$/.test(address.get(name)) ? address.get(name) : "");
  const [time, since, until] = [address.get("time"), moment("since"), moment("until")];
  if (since || until || time === "custom") return { time: "custom", since, until };
  return { time: RECENT.has(time) ? time : usual, since, until };
}

export function boundsOf({ time, since, until }: Range): { since?: number; until?: number } {
  const recent = RECENT.get(time);
  if (recent) return { since: Date.now() - recent.length };
  return { since: since ? Number(since) : undefined, until: until ? Number(until) : undefined };
}

/** Without a `usual` range, the list offers any time. */
export function TimeRange({ address, usual }: { address: Address; usual?: string }) {
  const range = rangeIn(address, usual);
  function choose(time: string) {
    const start = boundsOf(range).since ?? Date.now() - DAY;
    address.change({ time, since: time === "custom" ? String(start - (start % 60_000)) : "", until: "" });
  }
  const bound = (label: string, name: "since" | "until") => (
    <TextField
      label={label}
      type="datetime-local"
      max="2999-12-31T23:59"
      defaultValue={range[name] && localTime(Number(range[name]))}
      onChange={({ target: { value } }) => {
        const moment = new Date(value).getTime();
        address.change({ time: "custom", [name]: moment > 0 ? String(moment) : "" }, { replace: true });
      }}
    />
  );
  return (
    <>
      <Select hideLabel label="Time" value={range.time} onChange={(event) => choose(event.target.value)}>
        {!usual && <option value="">Any time</option>}
        {[...RECENT].map(([value, { label }]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
        <option value="custom">Between…</option>
      </Select>
      {range.time === "custom" && (
        <div className="time-bounds">
          {bound("From", "since")}
          {bound("To", "until")}
        </div>
      )}
    </>
  );
}

function localTime(moment: number): string {
  return new Date(moment - new Date(moment).getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
