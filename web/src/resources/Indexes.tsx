import { useMutation, useQuery } from "@tanstack/react-query";
import { Library, Search, SearchX } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { asText } from "../api/json";
import { Button } from "../ui/Button";
import { Code } from "../ui/Code";
import { Dialog, textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { formatNumber } from "../ui/format";
import { Badge } from "../ui/Layout";
import { List, RemoveButton } from "../ui/List";
import { Empty, ErrorNotice } from "../ui/States";
import type { Column } from "../ui/Table";
import { Time } from "../ui/Time";
import { Managing } from "./Managing";

const COLUMNS: Column<Schemas["IndexInfo"]>[] = [
  { header: "Name", cell: (index) => <strong className="pre-wrap">{index.name}</strong> },
  { header: "Embeddings", optional: true, cell: (index) => index.embeddings ?? "None: full text only" },
  { header: "Files", kind: "number", optional: true, cell: (index) => formatNumber(index.files) },
  { header: "Chunks", kind: "number", cell: (index) => formatNumber(index.chunks) },
  { header: "Created", optional: true, cell: (index) => <Time at={index.created_at} /> },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name }) => (
      <>
        <TrySearch name={name} />
        <Managing collection="indexes" name={name}>
          <RemoveButton
            what={name}
            onSubmit={() => unwrap(api.DELETE("/api/v1/indexes/{name}", { params: { path: { name } } }))}
          >
            Agents that search it will fail. The files that it was made from are not touched.
          </RemoveButton>
        </Managing>
      </>
    ),
  },
];

export function Indexes() {
  const query = useQuery({
    queryKey: ["indexes"],
    queryFn: async () => (await unwrap(api.GET("/api/v1/indexes"))).indexes,
  });
  return (
    <List
      title="Indexes"
      description="Documents that agents can search."
      query={query}
      columns={COLUMNS}
      rowKey={(index) => index.name}
      empty={
        <Empty title="No indexes" icon={Library}>
          <p>Make one from a folder of documents.</p>
          <Code text="roadstead index add handbook ./docs" />
        </Empty>
      }
    />
  );
}

function TrySearch({ name }: { name: string }) {
  const [isOpen, setOpen] = useState(false);
  const search = useMutation({
    mutationFn: (query_text: string) =>
      unwrap(
        api.POST("/api/v1/indexes/{name}/query", {
          params: { path: { name } },
          body: { query_text, columns: ["doc_uri", "text"] },
        }),
      ),
  });
  return (
    <>
      <Button variant="ghost" small icon={Search} label={`Search ${name}`} onClick={() => setOpen(true)} />
      {isOpen && (
        <Dialog wide title={`Search ${name}`} onClose={() => setOpen(false)}>
          <form
            className="row"
            onSubmit={(event) => {
              event.preventDefault();
              search.mutate(textIn(new FormData(event.currentTarget), "question"));
            }}
          >
            <div className="grow">
              <TextField
                label="Question"
                hideLabel
                name="question"
                required
                placeholder="What an agent might ask"
                defaultValue={search.variables}
              />
            </div>
            <Button type="submit" variant="primary" busy={search.isPending}>
              Search
            </Button>
          </form>
          <ErrorNotice error={search.error} />
          {search.data?.rows.length === 0 && <Empty title="Nothing was found" icon={SearchX} />}
          {search.data?.rows.map(([uri, text, score], rank) => (
            <div key={rank} className="stack tight">
              <div className="row">
                <strong className="grow truncate">{asText(uri)}</strong>
                <Badge>Score {Number(score).toPrecision(3)}</Badge>
              </div>
              <p className="muted pre-wrap">{asText(text)}</p>
            </div>
          ))}
        </Dialog>
      )}
    </>
  );
}
