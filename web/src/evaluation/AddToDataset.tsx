import { useMutation } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { useId } from "react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { Button } from "../ui/Button";
import { textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { plural } from "../ui/format";
import { Card } from "../ui/Layout";
import { refresh } from "../ui/mount";
import { ErrorNotice } from "../ui/States";
import { datasetPath, useDatasets } from "./queries";

export function addTurns(name: string, form: FormData, body: Schemas["DatasetTurns"]) {
  const params = { path: { name, dataset: textIn(form, "dataset") } };
  return unwrap(api.POST("/api/v1/endpoints/{name}/datasets/{dataset}/turns", { params, body }));
}

/** A new name or a known one. It starts as the dataset that was changed last. */
export function DatasetName({ endpoint, given }: { endpoint: string; given?: string }) {
  const id = useId();
  const known = useDatasets(endpoint).data?.toSorted((one, other) => other.updated_at - one.updated_at);
  return (
    <>
      <TextField
        label="Dataset"
        name="dataset"
        required
        list={id}
        autoComplete="off"
        defaultValue={given ?? (known && (known[0]?.name ?? "golden"))}
      />
      <datalist id={id}>
        {known?.map((dataset) => (
          <option key={dataset.name} value={dataset.name} />
        ))}
      </datalist>
    </>
  );
}

export function AddToDataset({ endpoint, turnId }: { endpoint: string; turnId: string }) {
  const add = useMutation({
    mutationFn: (form: FormData) => addTurns(endpoint, form, { turn_ids: [turnId], reviewed: 0 }),
    onSuccess: () => refresh("datasets"),
  });
  return (
    <Card>
      <form
        className="stack tight"
        onSubmit={(event) => {
          event.preventDefault();
          add.mutate(new FormData(event.currentTarget));
        }}
      >
        <DatasetName endpoint={endpoint} />
        <Button type="submit" icon={Plus} busy={add.isPending}>
          Add to dataset
        </Button>
        <ErrorNotice error={add.error} />
        <p className="muted small-text" role="status">
          {add.data ? (
            <>
              {add.data.added ? "Added to" : "Brought up to date in"}{" "}
              <Link to={datasetPath(endpoint, add.data.name)}>{add.data.name}</Link>, which has{" "}
              {plural(add.data.rows, "row")}.
            </>
          ) : (
            "With its history, and what its reviewers expect."
          )}
        </p>
      </form>
    </Card>
  );
}
