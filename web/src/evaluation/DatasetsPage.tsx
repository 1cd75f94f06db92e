import { Table2, Upload } from "lucide-react";
import { Link, useNavigate } from "react-router";
import { api, refusalOf, type Schemas, unwrap } from "../api/client";
import { useEndpoint } from "../endpoints/queries";
import { turnsPath } from "../turns/address";
import { FormButton, textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { formatNumber } from "../ui/format";
import { List, RemoveButton } from "../ui/List";
import { Empty } from "../ui/States";
import { Time } from "../ui/Time";
import { addTurns, DatasetName } from "./AddToDataset";
import { datasetPath, useDatasets } from "./queries";

export function DatasetsPage() {
  const { name } = useEndpoint();
  const remove = (dataset: string) =>
    unwrap(
      api.DELETE("/api/v1/endpoints/{name}/datasets/{dataset}", { params: { path: { name, dataset } } }),
    );
  return (
    <List
      title="Datasets"
      actions={<AddRows />}
      query={useDatasets(name)}
      rowKey={(dataset) => dataset.name}
      columns={[
        {
          header: "Name",
          cell: (dataset) => (
            <Link className="row-link" to={datasetPath(name, dataset.name)}>
              {dataset.name}
            </Link>
          ),
        },
        { header: "Rows", kind: "number", cell: (dataset) => formatNumber(dataset.rows) },
        { header: "Changed", optional: true, cell: (dataset) => <Time at={dataset.updated_at} /> },
        { header: "Made by", optional: true, cell: (dataset) => dataset.creator },
        {
          header: "Actions",
          kind: "actions",
          cell: (dataset) => (
            <RemoveButton what={dataset.name} onSubmit={() => remove(dataset.name)}>
              Its rows are deleted for good. Its runs stay.
            </RemoveButton>
          ),
        },
      ]}
      empty={
        <Empty title="No datasets yet" icon={Table2}>
          <p>
            A dataset holds the questions that every version must answer well. Add one from the page of any{" "}
            <Link to={turnsPath(name)}>logged turn</Link>, or upload a file.
          </p>
        </Empty>
      }
    />
  );
}

export function AddRows({ dataset }: { dataset?: string }) {
  const { name } = useEndpoint();
  const navigate = useNavigate();
  const open = (grown: Schemas["DatasetGrowth"]) => navigate(datasetPath(name, grown.name), { state: grown });
  const upload = async (form: FormData): Promise<Schemas["DatasetGrowth"]> => {
    const file = form.get("file") as File;
    const route = `/api/v1/endpoints/${name}/datasets/${encodeURIComponent(textIn(form, "dataset"))}/file`;
    const response = await fetch(`${route}?${new URLSearchParams({ filename: file.name })}`, {
      method: "POST",
      body: file,
    });
    if (!response.ok) throw await refusalOf(response);
    return response.json();
  };
  return (
    <>
      <FormButton
        title="Add reviewed turns"
        action="Add"
        button={{ children: "Add reviewed turns" }}
        onSubmit={(form) =>
          addTurns(name, form, { turn_ids: [], reviewed: Number(textIn(form, "reviewed")) })
        }
        onDone={open}
      >
        <DatasetName endpoint={name} given={dataset} />
        <TextField
          label="How many"
          name="reviewed"
          type="number"
          required
          min={1}
          max={2000}
          defaultValue={100}
          hint="The newest turns that people rated or corrected. Their corrections and facts become what is expected."
        />
      </FormButton>
      <FormButton
        title="Upload a file"
        action="Upload"
        button={{ icon: Upload }}
        onSubmit={upload}
        onDone={open}
      >
        <DatasetName endpoint={name} given={dataset} />
        <TextField
          label="File"
          name="file"
          type="file"
          required
          accept=".csv,.tsv,.xlsx,.jsonl,.json,.parquet,.yaml,.yml"
          hint="CSV, Excel, JSONL, JSON, Parquet or YAML, with the column request, and perhaps expected_response or expected_facts."
        />
      </FormButton>
    </>
  );
}
