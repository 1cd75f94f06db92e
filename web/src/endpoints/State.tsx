import { Badge, type Tone } from "../ui/Layout";
import type { Endpoint, Version } from "./queries";

export function EndpointState({ endpoint }: { endpoint: Endpoint }) {
  return (
    <Badge dot tone={endpoint.is_ready ? "good" : "warn"}>
      {endpoint.is_ready ? "Ready" : "Not ready"}
    </Badge>
  );
}

export function VersionState({ version }: { version: Version }) {
  const [tone, words] = stateOf(version);
  return (
    <Badge dot tone={tone}>
      {words}
    </Badge>
  );
}

function stateOf({ state, message, workers, style }: Version): [Tone, string] {
  if (state === "failed") return ["bad", "Failed"];
  if (state === "pending") return ["warn", "Starting"];
  if (workers > 0 || style === "Model") return ["good", "Ready"];
  return message ? ["bad", "Cannot start"] : ["neutral", "Idle"];
}

/** "v1 90%, v2 10%" */
export function describeShares(shares: Record<string, number>): string {
  return Object.entries(shares)
    .map(([name, share]) => `${name} ${share}%`)
    .join(", ");
}
