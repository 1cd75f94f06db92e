import { SearchX } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { TextField } from "../ui/Field";
import { Card, Page } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { NoEndpoints } from "./NoEndpoints";
import { type Endpoint, useEndpoints } from "./queries";
import { describeShares, EndpointState } from "./State";

const serving = (endpoint: Endpoint) => endpoint.versions.filter((version) => version.traffic > 0);

const COLUMNS: Column<Endpoint>[] = [
  {
    header: "Name",
    cell: ({ name }) => (
      <Link className="row-link pre-wrap" to={`/endpoints/${name}`}>
        {name}
      </Link>
    ),
  },
  { header: "State", cell: (endpoint) => <EndpointState endpoint={endpoint} /> },
  {
    header: "Traffic",
    cell: (endpoint) =>
      describeShares(Object.fromEntries(serving(endpoint).map((one) => [one.name, one.traffic]))) || "–",
  },
  { header: "Style", optional: true, cell: (endpoint) => serving(endpoint)[0]?.style ?? "–" },
  { header: "Creator", optional: true, cell: (endpoint) => endpoint.creator },
  {
    header: "Last deployed",
    optional: true,
    cell: (endpoint) => <Time at={endpoint.versions.at(-1)?.created_at ?? endpoint.created_at} />,
  },
];

export function EndpointsPage() {
  const query = useEndpoints();
  const [wanted, setWanted] = useState("");
  return (
    <Page
      title="Endpoints"
      description="The agents and models that this server answers for."
      actions={
        <TextField
          label="Find an endpoint"
          hideLabel
          type="search"
          placeholder="Find an endpoint"
          value={wanted}
          onChange={(event) => setWanted(event.target.value)}
        />
      }
    >
      <Card flush>
        <Loaded query={query}>
          {(endpoints) => (
            <Table
              label="Endpoints"
              columns={COLUMNS}
              rows={endpoints.filter(({ name }) => name.toLowerCase().includes(wanted.trim().toLowerCase()))}
              rowKey={({ name }) => name}
              empty={
                endpoints.length ? (
                  <Empty title="No endpoint has such a name" icon={SearchX} />
                ) : (
                  <NoEndpoints />
                )
              }
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
