import { useQuery } from "@tanstack/react-query";
import { Braces, ListTree } from "lucide-react";
import { lazy } from "react";
import { api, unwrap } from "../api/client";
import { decoded } from "../api/json";
import { Fold } from "../chat/Steps";
import type { Turn } from "../chat/useConversation";
import { canManage, type Endpoint } from "../endpoints/queries";
import { Code, JsonView } from "../ui/Code";
import { Boundary, Empty, Loaded, Loading, Notice } from "../ui/States";

const TraceView = lazy(async () => ({ default: (await import("../turns/TraceView")).TraceView }));

export function TracePanel({ endpoint, turn }: { endpoint: Endpoint; turn?: Turn }) {
  if (!turn) {
    return (
      <Empty title="The trace appears here" icon={ListTree}>
        Send a message to see each step that the agent takes, with its inputs, outputs and time.
      </Empty>
    );
  }
  if (turn.status === "streaming") return <Loading label="The agent is answering" />;
  return (
    <Boundary key={turn.id}>
      {turn.status !== "done" && turn.id && canManage(endpoint) ? (
        <StoredTrace name={endpoint.name} id={turn.id} />
      ) : turn.trace ? (
        <>
          {!canManage(endpoint) && (
            <Notice>This is an outline. The endpoint's managers see inputs and outputs.</Notice>
          )}
          <TraceView trace={turn.trace} />
        </>
      ) : (
        <Empty title="This turn has no trace to show" icon={ListTree} />
      )}
      {turn.customOutputs && (
        <Fold title="Custom outputs" icon={Braces}>
          <JsonView value={turn.customOutputs} />
        </Fold>
      )}
    </Boundary>
  );
}

/** A turn that failed or was stopped sent no trace, but its row has one, and the cause. */
function StoredTrace({ name, id }: { name: string; id: string }) {
  const query = useQuery({
    queryKey: ["playground-trace", name, id],
    queryFn: () =>
      unwrap(
        api.GET("/api/v1/endpoints/{name}/turns/{turn_id}", { params: { path: { name, turn_id: id } } }),
      ),
    select: (row) => ({ error: row.error, trace: decoded(row.trace) }),
    // The row of a stopped turn is written a moment after the connection closes.
    retry: 5,
    retryDelay: (failures) => 200 * 2 ** failures,
    staleTime: Number.POSITIVE_INFINITY,
  });
  return (
    <Loaded query={query}>
      {({ error, trace }) => (
        <>
          {error && <Code wrap text={error} label="Copy the error" />}
          {trace ? <TraceView trace={trace} /> : null}
        </>
      )}
    </Loaded>
  );
}
