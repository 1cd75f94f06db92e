import { useQuery } from "@tanstack/react-query";
import { Cpu } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { useEndpoints } from "../endpoints/queries";
import { textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { List } from "../ui/List";
import { Empty } from "../ui/States";
import type { Column } from "../ui/Table";
import { Time } from "../ui/Time";
import { NewService } from "./NewService";

const COLUMNS: Column<Schemas["ModelInfo"]>[] = [
  {
    header: "Name",
    cell: ({ name }) => (
      <Link className="row-link pre-wrap" to={`/endpoints/${name}`}>
        {name}
      </Link>
    ),
  },
  { header: "Server", cell: (model) => <span className="pre-wrap">{model.origin ?? "–"}</span> },
  { header: "Name at the server", optional: true, cell: (model) => model.model ?? "–" },
  { header: "Added", optional: true, cell: (model) => <Time at={model.created_at} /> },
];

export function Models() {
  const query = useQuery({
    queryKey: ["models"],
    queryFn: async () => (await unwrap(api.GET("/api/v1/models"))).models,
  });
  return (
    <List
      title="Models"
      description="OpenAI-compatible services. Each is an endpoint, with its own turns, limits and grants."
      query={query}
      columns={COLUMNS}
      rowKey={(model) => model.name}
      empty={<Empty title="No models" icon={Cpu} />}
      actions={
        <NewService
          noun="model"
          exampleUrl="http://127.0.0.1:11434/v1"
          existing={useEndpoints().data}
          put={(name, body, form) =>
            unwrap(
              api.PUT("/api/v1/models/{name}", {
                params: { path: { name } },
                body: { ...body, model: textIn(form, "model") || null },
              }),
            )
          }
        >
          <TextField label="Name at the server" name="model" hint="Only if it differs." />
        </NewService>
      }
    />
  );
}
