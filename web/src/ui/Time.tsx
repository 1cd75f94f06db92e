import { formatRelative, formatTime } from "./format";

/** "5 minutes ago", with the exact time on hover. */
export function Time({ at }: { at: number }) {
  return (
    <time dateTime={new Date(at).toISOString()} title={formatTime(at)}>
      {formatRelative(at)}
    </time>
  );
}
