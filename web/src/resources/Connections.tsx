import { useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { api, type Schemas, unwrap } from "../api/client";
import { useMe } from "../console/session";
import { Copyable } from "../ui/Code";
import { FormButton, textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { ADD, List, RemoveButton } from "../ui/List";
import { Empty } from "../ui/States";
import type { Column } from "../ui/Table";
import { Managing } from "./Managing";

const COLUMNS: Column<Schemas["ConnectionInfo"]>[] = [
  { header: "Name", cell: (connection) => <strong className="pre-wrap">{connection.name}</strong> },
  { header: "Server", cell: (connection) => <span className="pre-wrap">{connection.origin ?? "–"}</span> },
  {
    header: "Agents reach it at",
    optional: true,
    cell: ({ path }) => <Copyable text={location.origin + path} label="Copy the address" />,
  },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name }) => (
      <Managing collection="connections" name={name}>
        <RemoveButton
          what={name}
          onSubmit={() => unwrap(api.DELETE("/api/v1/connections/{name}", { params: { path: { name } } }))}
        >
          Agents lose its tools, and its stored key is erased.
        </RemoveButton>
      </Managing>
    ),
  },
];

export function Connections() {
  const query = useQuery({
    queryKey: ["connections"],
    queryFn: async () => (await unwrap(api.GET("/api/v1/connections"))).connections,
  });
  async function add(form: FormData) {
    const name = textIn(form, "name");
    // The route would replace it, and lose its key.
    if (query.data?.some((known) => known.name === name))
      throw new Error(`There is already a connection named ${name}.`);
    const body = { url: textIn(form, "url"), key: textIn(form, "key") || null };
    return unwrap(api.PUT("/api/v1/connections/{name}", { params: { path: { name } }, body }));
  }
  return (
    <List
      title="Connections"
      description="MCP servers whose tools agents may call. Their keys stay on this server."
      query={query}
      columns={COLUMNS}
      rowKey={(connection) => connection.name}
      empty={<Empty title="No connections" icon={Plug} />}
      actions={
        useMe().is_admin && (
          <FormButton
            title="New connection"
            action="Add"
            button={{ ...ADD, children: "New connection" }}
            onSubmit={add}
          >
            <TextField label="Name" name="name" required autoComplete="off" />
            <TextField
              label="URL"
              name="url"
              type="url"
              required
              placeholder="https://tickets.example.com/mcp"
            />
            <TextField
              label="Key"
              name="key"
              type="password"
              autoComplete="new-password"
              hint="Optional. It is stored encrypted and never shown again."
            />
          </FormButton>
        )
      }
    />
  );
}
