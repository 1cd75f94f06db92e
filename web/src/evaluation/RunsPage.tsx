import { FlaskConical } from "lucide-react";
import { Link } from "react-router";
import { api, unwrap } from "../api/client";
import { useEndpoint } from "../endpoints/queries";
import { Code } from "../ui/Code";
import { List, RemoveButton } from "../ui/List";
import { Empty } from "../ui/States";
import { Time } from "../ui/Time";
import { RunState } from "./parts";
import { runPath, useRuns } from "./queries";
import { StartRun } from "./StartRun";

export function RunsPage() {
  const { name } = useEndpoint();
  const remove = (number: number) =>
    unwrap(
      api.DELETE("/api/v1/endpoints/{name}/evaluations/{number}", { params: { path: { name, number } } }),
    );
  return (
    <List
      title="Runs"
      actions={<StartRun />}
      query={useRuns(name)}
      rowKey={(run) => run.number}
      columns={[
        {
          header: "Run",
          cell: (run) => (
            <Link className="row-link excerpt" to={runPath(name, run.number)}>
              {run.number}. {run.source}
            </Link>
          ),
        },
        { header: "Version", cell: (run) => run.version ?? "–" },
        { header: "Judge", optional: true, cell: (run) => run.judge },
        { header: "Result", cell: (run) => <RunState run={run} /> },
        { header: "Started", optional: true, cell: (run) => <Time at={run.created_at} /> },
        { header: "By", optional: true, cell: (run) => run.creator },
        {
          header: "Actions",
          kind: "actions",
          cell: (run) => (
            <RemoveButton what={`run ${run.number}`} onSubmit={() => remove(run.number)}>
              Its verdicts are deleted. The turns that it made stay in the log.
            </RemoveButton>
          ),
        },
      ]}
      empty={
        <Empty title="No runs yet" icon={FlaskConical}>
          <p>
            A run puts a <Link to={`/evaluation/${name}/datasets`}>dataset</Link> to one version and judges
            the answers. Runs from a terminal appear here too.
          </p>
          <Code text={`roadstead evaluate questions.csv --endpoint ${name}`} wrap />
        </Empty>
      }
    />
  );
}
