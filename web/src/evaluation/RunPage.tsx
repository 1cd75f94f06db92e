import { useMutation } from "@tanstack/react-query";
import { Download, Square } from "lucide-react";
import { Link, useLocation, useNavigate, useParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { useEndpoint } from "../endpoints/queries";
import { useAddress } from "../turns/address";
import { Button } from "../ui/Button";
import { Select } from "../ui/Field";
import { formatDuration, formatNumber, formatTime } from "../ui/format";
import { Card, Stat } from "../ui/Layout";
import { refresh } from "../ui/mount";
import { Empty, ErrorNotice, Loaded, Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { Back, Excerpt, formatScore, inWords, Paged, RunState, Verdict } from "./parts";
import { isUnderWay, type Run, runPath, usePlaces, useRun, useRuns } from "./queries";

type Summary = Schemas["EvaluationSummary"];

export function RunPage() {
  const { name } = useEndpoint();
  const query = useRun(name, Number(useParams().number));
  return (
    <div className="stack">
      <Back to={`/evaluation/${name}/runs`}>All runs</Back>
      <Loaded query={query}>
        {(run) => (
          <>
            <Heading run={run} />
            {run.summary && run.summary.rows > 0 && <Scores summary={run.summary} />}
            {run.summary && <RootCauses summary={run.summary} />}
            <Lines run={run} />
          </>
        )}
      </Loaded>
    </div>
  );
}

function Heading({ run }: { run: Run }) {
  const { name } = useEndpoint();
  const { number } = run;
  const navigate = useNavigate();
  const others = (useRuns(name).data ?? []).filter((other) => other.number !== number && other.summary?.rows);
  const stop = useMutation({
    mutationFn: () =>
      unwrap(
        api.POST("/api/v1/endpoints/{name}/evaluations/{number}/stop", {
          params: { path: { name, number } },
        }),
      ),
    onSuccess: () => refresh("runs"),
  });
  const download = (format: string, label: string) => (
    <a
      className="button"
      download
      href={`/api/v1/endpoints/${name}/evaluations/${number}/file?format=${format}`}
    >
      <Download aria-hidden /> {label}
    </a>
  );
  const compareWith = (other: number) =>
    navigate(`${runPath(name, Math.max(number, other))}/against/${Math.min(number, other)}`);
  return (
    <Card
      title={`Run ${number}: ${run.source}`}
      description={`${run.version ?? "No one version"}, judged by ${run.judge}. ${run.creator}, ${formatTime(run.created_at)}`}
    >
      <div className="row run-bar">
        <strong role="status">
          <RunState run={run} />
        </strong>
        {isUnderWay(run) ? (
          <Button icon={Square} busy={stop.isPending} onClick={() => stop.mutate()}>
            Stop
          </Button>
        ) : (
          <>
            {others.length > 0 && (
              <Select
                hideLabel
                label="Compare with"
                value=""
                onChange={(event) => compareWith(Number(event.target.value))}
              >
                <option value="">Compare with…</option>
                {others.map((other) => (
                  <option key={other.number} value={other.number}>
                    {other.number}. {other.source}, {other.version}
                  </option>
                ))}
              </Select>
            )}
            {download("html", "HTML")}
            {download("xlsx", "Excel")}
          </>
        )}
      </div>
      {run.message && <Notice tone="bad">{run.message}</Notice>}
      <ErrorNotice error={stop.error} />
    </Card>
  );
}

function Scores({ summary }: { summary: Summary }) {
  const judges = Object.entries(summary.judges).filter(([, tally]) => tally.ran);
  const latency = summary.metrics["agent/latency_seconds/average"];
  const tokens = summary.metrics["agent/total_token_count/average"];
  const hasErrors = judges.some(([, tally]) => tally.errors > 0);
  return (
    <>
      <div className="stats run-scores">
        {judges.map(([judge, tally]) => (
          <Stat
            key={judge}
            label={inWords(judge)}
            value={formatScore(tally.value, !tally.measured || judge === "document_recall")}
            note={Object.entries({
              failed: tally.no,
              "not scored": tally.not_scored,
              "in error": tally.errors,
            })
              .filter(([, count]) => count > 0)
              .map(([what, count]) => `${formatNumber(count)} ${what}`)
              .join(", ")}
          />
        ))}
        {latency !== undefined && <Stat label="Mean latency" value={formatDuration(latency * 1000)} />}
        {tokens !== undefined && <Stat label="Mean tokens" value={formatNumber(Math.round(tokens))} />}
      </div>
      {hasErrors && (
        <Notice tone="warn">
          Some rows could not be judged. They are among those that did not pass, with the reason.
        </Notice>
      )}
    </>
  );
}

function RootCauses({ summary }: { summary: Summary }) {
  const address = useAddress();
  const causes = Object.entries(summary.root_causes);
  if (causes.length === 0) return null;
  const failures = causes.reduce((sum, [, count]) => sum + count, 0);
  return (
    <Card
      title="Failures by root cause"
      description="The first check that each row failed. Pick one to see its rows."
    >
      <div className="causes">
        {causes.map(([cause, count]) => {
          const isPicked = address.get("cause") === cause;
          return (
            <button
              key={cause}
              type="button"
              aria-pressed={isPicked}
              onClick={() => address.change({ cause: isPicked ? "" : cause, show: "" })}
            >
              <span className="truncate">{inWords(cause)}</span>
              <span className="cause-bar" style={{ width: `${(100 * count) / failures}%` }} />
              <strong>{formatNumber(count)}</strong>
            </button>
          );
        })}
      </div>
    </Card>
  );
}

function Lines({ run }: { run: Run }) {
  const { name } = useEndpoint();
  const { search } = useLocation();
  const address = useAddress();
  const [cause, show] = [address.get("cause"), address.get("show")];
  const filter = { root_cause: cause || undefined, passed: show ? show === "passed" : undefined };
  const path = { name, number: run.number };
  const query = usePlaces(
    ["runs", name, run.number, "lines", run.state, filter],
    (page) =>
      unwrap(
        api.GET("/api/v1/endpoints/{name}/evaluations/{number}/lines", {
          params: { path, query: { ...page, ...filter } },
        }),
      ),
    { isGrowing: isUnderWay(run) },
  );
  const picker = (
    <Select
      hideLabel
      label="Show"
      value={cause ? "cause" : show}
      onChange={(event) => address.change({ show: event.target.value, cause: "" })}
    >
      {cause && <option value="cause">{inWords(cause)}</option>}
      <option value="">All rows</option>
      <option value="others">Not passed</option>
      <option value="passed">Passed</option>
    </Select>
  );
  return (
    <Card flush title="Rows" actions={picker}>
      <Paged query={query}>
        {(lines) => (
          <Table
            label="Rows"
            rows={lines}
            rowKey={(line) => line.place}
            empty={<Empty title={isUnderWay(run) ? "No row has been judged yet" : "No such rows"} />}
            columns={[
              {
                header: "Question and answer",
                cell: (line) => (
                  <>
                    <Link
                      className="row-link"
                      to={`${runPath(name, run.number)}/rows/${line.place}`}
                      state={search}
                    >
                      <Excerpt>{line.question || `Row ${line.place}`}</Excerpt>
                    </Link>
                    <Excerpt muted>{line.response}</Excerpt>
                  </>
                ),
              },
              { header: "Verdict", cell: (line) => <Verdict status={line.status} /> },
              {
                header: "Why",
                optional: true,
                cell: (line) => (
                  <>
                    {line.root_cause && inWords(line.root_cause)}
                    <Excerpt muted>{line.rationale}</Excerpt>
                  </>
                ),
              },
            ]}
          />
        )}
      </Paged>
    </Card>
  );
}
