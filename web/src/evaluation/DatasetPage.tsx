import { Pencil } from "lucide-react";
import { Link, useLocation, useParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { objectOf, objectsOf, stringOf } from "../api/json";
import { useEndpoint } from "../endpoints/queries";
import { turnPath } from "../turns/address";
import { FormButton, textIn } from "../ui/Dialog";
import { TextArea } from "../ui/Field";
import { plural } from "../ui/format";
import { Badge, Card } from "../ui/Layout";
import { RemoveButton } from "../ui/List";
import { Empty, Notice } from "../ui/States";
import { Table } from "../ui/Table";
import { Asked, Raw } from "./CaseParts";
import { AddRows } from "./DatasetsPage";
import { Back, Excerpt, linesOf, Paged, textsOf } from "./parts";
import { useDatasets, usePlaces } from "./queries";
import { StartRun } from "./StartRun";

type Row = Schemas["DatasetRow"];
type Path = { name: string; dataset: string; place: number };

export function DatasetPage() {
  const { name } = useEndpoint();
  const { dataset = "" } = useParams();
  const grown: Schemas["DatasetGrowth"] | null = useLocation().state;
  const total = useDatasets(name).data?.find((one) => one.name === dataset)?.rows;
  const query = usePlaces(
    ["datasets", name, dataset],
    (page) =>
      unwrap(
        api.GET("/api/v1/endpoints/{name}/datasets/{dataset}/rows", {
          params: { path: { name, dataset }, query: page },
        }),
      ),
    { total },
  );
  return (
    <div className="stack">
      <Back to={`/evaluation/${name}/datasets`}>All datasets</Back>
      {grown && (
        <Notice tone={grown.left_out.length ? "warn" : "good"}>
          {plural(grown.added, "row")} added, {grown.replaced} replaced.
          {grown.left_out.length > 0 && ` ${grown.left_out.length} left out, such as ${grown.left_out[0]}`}
        </Notice>
      )}
      <Card
        flush
        title={dataset}
        description={total !== undefined && plural(total, "row")}
        actions={
          <>
            <AddRows dataset={dataset} />
            <StartRun dataset={dataset} />
          </>
        }
      >
        <Paged query={query}>
          {(rows) => (
            <Table
              label="Rows"
              rows={rows}
              rowKey={(row) => row.place}
              empty={<Empty title="This dataset has no rows" />}
              columns={[
                { header: "Question", cell: (row) => <Question row={row} /> },
                { header: "Expected", cell: (row) => <Expectation row={row} /> },
                {
                  header: "From",
                  optional: true,
                  cell: ({ source_turn_id: id }) =>
                    id ? <Link to={turnPath({ endpoint: name, id })}>Turn</Link> : "File",
                },
                {
                  header: "Actions",
                  kind: "actions",
                  cell: (row) => <Actions row={row} path={{ name, dataset, place: row.place }} />,
                },
              ]}
            />
          )}
        </Paged>
      </Card>
    </div>
  );
}

function Question({ row }: { row: Row }) {
  const earlier = objectsOf(row.case.history).length;
  return (
    <>
      <Excerpt>{stringOf(row.case.question)}</Excerpt>
      {earlier > 0 && <Badge>After {plural(earlier, "message")}</Badge>}{" "}
      {objectOf(row.case.request).custom_inputs !== undefined && <Badge>Custom inputs</Badge>}
    </>
  );
}

function Expectation({ row }: { row: Row }) {
  const text =
    textsOf(row.case.expected_response).join(" or ") || textsOf(row.case.expected_facts).join("; ");
  return <Excerpt muted={!text}>{text || "No answer given"}</Excerpt>;
}

function Actions({ row, path }: { row: Row; path: Path }) {
  const [first = "", ...alternatives] = textsOf(row.case.expected_response);
  const save = (form: FormData) => {
    const body = {
      expected_response: form
        .getAll("response")
        .map((text) => String(text).trim())
        .filter(Boolean),
      expected_facts: linesOf(textIn(form, "facts")),
    };
    return unwrap(
      api.PUT("/api/v1/endpoints/{name}/datasets/{dataset}/rows/{place}/expected", {
        params: { path },
        body,
      }),
    );
  };
  const remove = () =>
    unwrap(api.DELETE("/api/v1/endpoints/{name}/datasets/{dataset}/rows/{place}", { params: { path } }));
  return (
    <>
      <FormButton
        wide
        title={`Row ${row.place}`}
        action="Save"
        button={{ variant: "ghost", small: true, icon: Pencil, label: `Edit row ${row.place}` }}
        onSubmit={save}
      >
        <Asked of={row.case} />
        <Raw title="The whole row" value={row.case} />
        <TextArea label="Expected response" name="response" defaultValue={first} />
        {alternatives.map((text) => (
          <TextArea key={text} label="Or this response" name="response" defaultValue={text} />
        ))}
        <TextArea
          label="Expected facts"
          name="facts"
          hint="In place of a response. One on each line; a good answer gives them all."
          defaultValue={textsOf(row.case.expected_facts).join("\n")}
        />
      </FormButton>
      <RemoveButton what={`row ${row.place}`} onSubmit={remove}>
        Later runs leave it out. Earlier runs keep it.
      </RemoveButton>
    </>
  );
}
