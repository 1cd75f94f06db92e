import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { useEndpoint } from "../endpoints/queries";
import { formatNumber, plural } from "../ui/format";
import { Badge, Card } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { Back, Excerpt, formatScore, inWords, More } from "./parts";
import { PAGE_ROWS, type Run, runPath, useRun } from "./queries";

type Change = Schemas["JudgeChange"];

const SIGNED = new Intl.NumberFormat(undefined, { signDisplay: "exceptZero", maximumFractionDigits: 1 });

export function ComparisonPage() {
  const { name } = useEndpoint();
  const params = useParams();
  const path = { name, number: Number(params.number), before: Number(params.before) };
  const [earlier, later] = [useRun(name, path.before).data, useRun(name, path.number).data];
  const query = useQuery({
    queryKey: ["runs", name, path.number, "against", path.before],
    queryFn: () =>
      unwrap(api.GET("/api/v1/endpoints/{name}/evaluations/{number}/against/{before}", { params: { path } })),
  });
  const named = (number: number, run?: Run) => `run ${number}${run?.version ? ` (${run.version})` : ""}`;
  return (
    <div className="stack">
      <Back to={runPath(name, path.number)}>Run {path.number}</Back>
      {earlier && later && earlier.judge !== later.judge && (
        <Notice tone="warn">
          The judge changed too, from {earlier.judge} to {later.judge}, so a difference may be the judge's.
        </Notice>
      )}
      <Loaded query={query}>
        {({ paired, only_before, only_after, judges, rows }) => (
          <>
            <Card
              flush
              title={`From ${named(path.before, earlier)} to ${named(path.number, later)}`}
              description={`${plural(paired, "row")} in both${
                only_before + only_after
                  ? `; ${formatNumber(only_before + only_after)} in only one, and left out`
                  : ""
              }. A change is clear when its paired 95% interval leaves out zero.`}
            >
              <Changes judges={judges} />
            </Card>
            {(["worse", "better"] as const).map((way) => (
              <Rows key={way} {...{ way, path }} rows={rows.filter((row) => row[way].length > 0)} />
            ))}
          </>
        )}
      </Loaded>
    </div>
  );
}

function isShare({ before, after, low, high }: Change): boolean {
  return [before, after].every((value) => value >= 0 && value <= 1) && low >= -1 && high <= 1;
}

function signed(change: Change, value: number): string {
  return SIGNED.format(isShare(change) ? value * 100 : value);
}

function Changes({ judges }: { judges: Change[] }) {
  const score = (one: Change, when: "before" | "after") => formatScore(one[when], isShare(one));
  return (
    <Table
      label="Changes by judge"
      rows={judges}
      rowKey={(one) => one.judge}
      empty={<Empty title="No row was scored in both runs" />}
      columns={[
        { header: "Judge", cell: (one) => inWords(one.judge) },
        { header: "Rows", kind: "number", optional: true, cell: (one) => formatNumber(one.pairs) },
        { header: "Before", kind: "number", optional: true, cell: (one) => score(one, "before") },
        { header: "After", kind: "number", optional: true, cell: (one) => score(one, "after") },
        {
          header: "Change",
          kind: "number",
          cell: (one) => (
            <>
              {signed(one, one.after - one.before)}
              {isShare(one) && " points"}
              <div className="muted small-text">
                {signed(one, one.low)} to {signed(one, one.high)}
              </div>
            </>
          ),
        },
        { header: "Interval", optional: true, cell: (one) => isShare(one) && <Interval change={one} /> },
        {
          header: "Result",
          cell: ({ low, high }) =>
            low > 0 ? (
              <Badge tone="good">Better</Badge>
            ) : high < 0 ? (
              <Badge tone="bad">Worse</Badge>
            ) : (
              <Badge>Not clear</Badge>
            ),
        },
      ]}
    />
  );
}

/** From −100 to +100 points. The figures stand in the cell beside it. */
function Interval({ change }: { change: Change }) {
  const at = (value: number) => `${50 + value * 50}%`;
  const tone = change.low > 0 ? "good" : change.high < 0 ? "bad" : "";
  return (
    <div className={`interval ${tone}`} aria-hidden>
      <span style={{ left: at(change.low), right: at(-change.high) }} />
      <i style={{ left: at(change.after - change.before) }} />
    </div>
  );
}

interface RowsProps {
  way: "worse" | "better";
  rows: Schemas["RowChange"][];
  path: { name: string; number: number; before: number };
}

function Rows({ way, rows, path }: RowsProps) {
  const [shown, setShown] = useState(PAGE_ROWS);
  if (rows.length === 0) return <Card flush title={`No row got ${way}`} />;
  const answer = (label: string, number: number, place: number, text: string | null) => (
    <div className="said">
      <Link className="small-text" to={`${runPath(path.name, number)}/rows/${place}`}>
        {label}
      </Link>
      <Excerpt muted>{text ?? "No answer"}</Excerpt>
    </div>
  );
  return (
    <Card flush title={`${plural(rows.length, "row")} got ${way}`}>
      <ul className="changed-rows">
        {rows.slice(0, shown).map((row) => (
          <li key={row.after_place} className="stack tight">
            <strong>
              <Excerpt>{row.question}</Excerpt>
            </strong>
            <div className="row">
              {row[way].map((judge) => (
                <Badge key={judge} tone={way === "worse" ? "bad" : "good"}>
                  {inWords(judge)}
                </Badge>
              ))}
            </div>
            <div className="grid">
              {answer("Before", path.before, row.before_place, row.before_response)}
              {answer("After", path.number, row.after_place, row.after_response)}
            </div>
          </li>
        ))}
      </ul>
      {rows.length > shown && <More onClick={() => setShown(shown + PAGE_ROWS)} />}
    </Card>
  );
}
