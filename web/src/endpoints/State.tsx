import { Badge } from "../ui/Layout";
import type { Endpoint } from "./queries";

export function EndpointState({ endpoint }: { endpoint: Endpoint }) {
  return (
    <Badge dot tone={endpoint.is_ready ? "good" : "warn"}>
      {endpoint.is_ready ? "Ready" : "Not ready"}
    </Badge>
  );
}
