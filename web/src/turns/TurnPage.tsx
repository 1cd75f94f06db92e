import { useQuery } from "@tanstack/react-query";
import { ArrowDown, ArrowLeft, Braces, Download, ListTree } from "lucide-react";
import { useCallback, useMemo, useRef } from "react";
import { Link, useLocation, useNavigate, useParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { decoded, objectOf } from "../api/json";
import { AnswerView } from "../chat/AnswerView";
import { userMessage } from "../chat/items";
import { Fold } from "../chat/Steps";
import type { Answer } from "../chat/stream";
import { Question } from "../chat/Transcript";
import { useEndpoint } from "../endpoints/queries";
import { AddToDataset } from "../evaluation/AddToDataset";
import { Button } from "../ui/Button";
import { Code, Copyable, JsonView } from "../ui/Code";
import { formatDuration, formatTime } from "../ui/format";
import { Card, Facts } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";
import { Assessments } from "./Assessments";
import { searchOf, turnsPath } from "./address";
import { decodedExactly } from "./exact";
import { Outcome, originOf, type Turn } from "./marks";
import { Conversation, LinkedTurns } from "./RelatedTurns";
import { formatTokens } from "./SpanDetail";
import { TraceView } from "./TraceView";
import "./turns.css";

type Stored = Schemas["StoredTurn"];

export function TurnPage() {
  const { name } = useEndpoint();
  const { id = "" } = useParams();
  const { state } = useLocation();
  const traceBox = useRef<HTMLDivElement>(null);
  const query = useQuery({
    queryKey: ["turns", name, "one", id],
    queryFn: async () => {
      const params = { path: { name, turn_id: id } };
      const [stored, context] = await Promise.all([
        unwrap(api.GET("/api/v1/endpoints/{name}/turns/{turn_id}", { params })),
        unwrap(api.GET("/api/v1/endpoints/{name}/turns/{turn_id}/context", { params })),
      ]);
      return { stored, ...context };
    },
  });
  return (
    <div className="stack">
      <Link className="turn-back" to={turnsPath(name) + (state?.list ?? "")}>
        <ArrowLeft aria-hidden /> Back to turns
      </Link>
      <Loaded query={query}>
        {({ stored, turn, assessments, parent, called }) => (
          <div key={turn.id} className="stack">
            <div className="turn-columns">
              <div className="stack">
                <Card
                  title="Turn"
                  description={formatTime(turn.started_at)}
                  actions={
                    <>
                      <Outcome turn={turn} />
                      {stored.trace && (
                        <Button small icon={ArrowDown} onClick={() => goTo(traceBox.current)}>
                          Trace
                        </Button>
                      )}
                    </>
                  }
                >
                  <Exchange stored={stored} turn={turn} />
                </Card>
                <LinkedTurns title="Called by" turns={parent ? [parent] : []} />
                <LinkedTurns title="Agents that it called" turns={called} />
                {turn.conversation_id && <Conversation endpoint={name} turn={turn} />}
              </div>
              <div className="stack">
                <Details endpoint={name} turn={turn} />
                <Assessments assessments={assessments} />
                <AddToDataset endpoint={name} turnId={turn.id} />
              </div>
            </div>
            <div ref={traceBox}>
              <Trace id={turn.id} trace={stored.trace} />
            </div>
          </div>
        )}
      </Loaded>
    </div>
  );
}

function goTo(traceBox: HTMLElement | null) {
  traceBox?.scrollIntoView();
  traceBox?.querySelector<HTMLElement>("[role=tree]")?.focus({ preventScroll: true });
}

function Exchange({ stored, turn }: { stored: Stored; turn: Turn }) {
  const answer = useMemo(
    (): Answer => ({
      status: turn.outcome === "cancelled" ? "stopped" : "done",
      output: stored.output,
      customOutputs: objectOf(objectOf(decoded(stored.response)).custom_outputs),
      trace: objectOf(decoded(stored.trace)),
    }),
    [stored, turn.outcome],
  );
  const isFailed = turn.outcome === "error";
  return (
    <>
      {stored.question && <Question input={[userMessage(stored.question)]} />}
      {(!isFailed || stored.output.length > 0) && <AnswerView answer={answer} />}
      {isFailed && (
        <div className="stack tight">
          <strong>
            Failed with status {turn.status_code}
            {turn.error_code && ` (${turn.error_code})`}
          </strong>
          {turn.error && <p className="notice bad pre-wrap">{turn.error}</p>}
          {stored.error && stored.error.trim() !== turn.error && (
            <Fold icon={ListTree} title="The whole error">
              <Code text={stored.error} label="Copy the error" />
            </Fold>
          )}
        </div>
      )}
      {turn.outcome === "ok" && stored.error && <Notice tone="warn">{stored.error}</Notice>}
      <div className="turn-raw">
        <Fold icon={Braces} title="Request">
          <StoredJson text={stored.request} />
        </Fold>
        <Fold icon={Braces} title="Response">
          <StoredJson text={stored.response} />
        </Fold>
      </div>
    </>
  );
}

function StoredJson({ text }: { text: string }) {
  return <JsonView value={useMemo(() => decodedExactly(text), [text])} />;
}

function Details({ endpoint, turn }: { endpoint: string; turn: Turn }) {
  const filter = (name: string, value: string | null) =>
    value && <Link to={turnsPath(endpoint, { [name]: value })}>{value}</Link>;
  const { input_tokens: input, output_tokens: output } = turn;
  return (
    <Card>
      <div className="turn-facts">
        <Facts
          facts={{
            Version: filter("version", turn.version),
            User: filter("user", turn.user_id),
            Caller: filter("user", turn.requester),
            Origin: originOf(turn),
            Latency: formatDuration(turn.duration_ms),
            "First token": turn.first_token_ms != null && formatDuration(turn.first_token_ms),
            Tokens: (input ?? output) != null && formatTokens({ input: input ?? 0, output: output ?? 0 }),
            Flags: turn.flags.join(", "),
            Conversation: filter("conversation", turn.conversation_id),
            "Client's id": turn.client_request_id,
            Id: <Copyable text={turn.id} label="Copy the turn's id" />,
          }}
        />
      </div>
    </Card>
  );
}

function Trace({ id, trace }: { id: string; trace: string | null }) {
  const navigate = useNavigate();
  const { search, state } = useLocation();
  const onSpan = useCallback(
    (span: string) => navigate({ search: searchOf({ span }) }, { replace: true, state }),
    [navigate, state],
  );
  if (!trace) {
    return (
      <Card flush title="Trace">
        <Empty title="This turn has no trace" icon={ListTree}>
          <p>It reached no agent, or the agent runs without tracing.</p>
        </Empty>
      </Card>
    );
  }
  const download = (
    <Button small icon={Download} onClick={() => save(`trace-${id}.json`, trace)}>
      Download
    </Button>
  );
  return (
    <Card flush title="Trace" actions={download}>
      <TraceView
        trace={trace}
        spanId={new URLSearchParams(search).get("span") ?? undefined}
        onSpan={onSpan}
      />
    </Card>
  );
}

function save(name: string, json: string) {
  const href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
