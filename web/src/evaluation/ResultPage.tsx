import { useQuery } from "@tanstack/react-query";
import { ListTree } from "lucide-react";
import { Link, useLocation, useParams } from "react-router";
import { api, unwrap } from "../api/client";
import { type Json, objectOf, objectsOf, stringOf } from "../api/json";
import { Markdown } from "../chat/Markdown";
import { useEndpoint } from "../endpoints/queries";
import { turnPath } from "../turns/address";
import { TraceView } from "../turns/TraceView";
import { formatNumber } from "../ui/format";
import { Badge, Card } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";
import { Asked, Expected, Raw, Said, Words } from "./CaseParts";
import { Back, inWords, Verdict } from "./parts";
import { runPath } from "./queries";

export function ResultPage() {
  const { name } = useEndpoint();
  const params = useParams();
  const path = { name, number: Number(params.number), place: Number(params.place) };
  const query = useQuery({
    queryKey: ["runs", name, path.number, "result", path.place],
    queryFn: () =>
      unwrap(api.GET("/api/v1/endpoints/{name}/evaluations/{number}/results/{place}", { params: { path } })),
  });
  return (
    <div className="stack">
      <Back to={runPath(name, path.number) + stringOf(useLocation().state)}>Run {path.number}</Back>
      <Loaded query={query}>{({ row, place }) => <Result {...{ row, place }} />}</Loaded>
    </div>
  );
}

function Result({ row, place }: { row: Json; place: number }) {
  const { name } = useEndpoint();
  const [asked, found] = [objectOf(row.case), objectOf(row.evidence)];
  const turn = stringOf(found.turn_id);
  const documents = objectsOf(found.retrieved_context);
  const relevance = objectsOf(objectOf(objectOf(row.ratings).chunk_relevance).chunks);
  return (
    <>
      <div className="grid result-columns">
        <Card
          title={`Row ${place}`}
          actions={
            turn && <Link to={turnPath({ endpoint: name, id: encodeURIComponent(turn) })}>Open the turn</Link>
          }
        >
          <Asked of={asked} />
          <Said label="Answer">
            {found.error ? (
              <Notice tone="warn">{stringOf(found.error)}</Notice>
            ) : (
              <Markdown text={stringOf(found.response)} />
            )}
          </Said>
          <Expected of={asked} />
          <div>
            <Raw title="Request" value={asked.request} />
            <Raw title="Custom outputs" value={found.custom_outputs} />
            <Raw title="Tool calls" value={found.tool_calls} />
            <Raw title="Other columns" value={asked.extra} />
          </div>
        </Card>
        <Verdicts row={row} />
      </div>
      {documents.length > 0 && (
        <Card title="Retrieved">
          {documents.map((document, at) => (
            <Said key={at} label={`${at + 1}. ${stringOf(document.doc_uri)}`}>
              <Words text={document.content} />
              {relevance[at]?.status === "no" && <Badge tone="warn">Not relevant</Badge>}
            </Said>
          ))}
        </Card>
      )}
      <Card flush title="Trace">
        {found.trace ? <TraceView trace={found.trace} /> : <MissingTrace turn={turn} />}
      </Card>
    </>
  );
}

/** A turn that failed returns no trace to its caller, but the log has one. */
function MissingTrace({ turn }: { turn: string }) {
  const { name } = useEndpoint();
  const { data } = useQuery({
    queryKey: ["runs", name, "turn", turn],
    queryFn: () =>
      unwrap(
        api.GET("/api/v1/endpoints/{name}/turns/{turn_id}", { params: { path: { name, turn_id: turn } } }),
      ),
    enabled: turn !== "",
  });
  return data?.trace ? (
    <TraceView trace={data.trace} />
  ) : (
    <Empty title="This row has no trace" icon={ListTree} />
  );
}

function Verdicts({ row }: { row: Json }) {
  const ratings = Object.entries(objectOf(row.ratings)).map(
    ([judge, rating]) => [judge, objectOf(rating)] as const,
  );
  const judged = ratings.filter(([, rating]) => !rating.lacks);
  const idle = ratings.filter(([, rating]) => rating.lacks).map(([judge]) => inWords(judge).toLowerCase());
  const overall = objectOf(row.overall);
  return (
    <Card title="Verdicts" actions={<Verdict status={stringOf(overall.status)} />}>
      {judged.length === 0 && <Words text={overall.rationale} />}
      {judged
        .toSorted(([one], [other]) => Number(other === row.root_cause) - Number(one === row.root_cause))
        .map(([judge, rating]) => (
          <div key={judge} className="said">
            <div className="row">
              <strong>{inWords(judge)}</strong>
              {rating.status === "measured" ? (
                <Badge tone="info">{stringOf(rating.label) || formatNumber(Number(rating.score))}</Badge>
              ) : (
                <Verdict status={stringOf(rating.status)} />
              )}
              {judge === row.root_cause && <Badge>Root cause</Badge>}
            </div>
            <Words text={rating.rationale} />
          </div>
        ))}
      {idle.length > 0 && <p className="muted small-text">Nothing to judge for {idle.join(", ")}.</p>}
    </Card>
  );
}
