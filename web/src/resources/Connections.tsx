import { useQuery } from "@tanstack/react-query";
import { Plug } from "lucide-react";
import { api, type Schemas, unwrap } from "../api/client";
import { Copyable } from "../ui/Code";
import { List, RemoveButton } from "../ui/List";
import { Empty } from "../ui/States";
import type { Column } from "../ui/Table";
import { Managing } from "./Managing";
import { NewService } from "./NewService";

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
  return (
    <List
      title="Connections"
      description="MCP servers whose tools agents may call. Their keys stay on this server."
      query={query}
      columns={COLUMNS}
      rowKey={(connection) => connection.name}
      empty={<Empty title="No connections" icon={Plug} />}
      actions={
        <NewService
          noun="connection"
          exampleUrl="https://tickets.example.com/mcp"
          existing={query.data}
          put={(name, body) =>
            unwrap(api.PUT("/api/v1/connections/{name}", { params: { path: { name } }, body }))
          }
        />
      }
    />
  );
}
