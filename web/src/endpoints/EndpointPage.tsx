import { useQuery } from "@tanstack/react-query";
import { MessagesSquare } from "lucide-react";
import { Link, Outlet, useLocation, useParams } from "react-router";
import { api, unwrap } from "../api/client";
import { Page } from "../ui/Layout";
import { Boundary, Loaded } from "../ui/States";
import { Tabs } from "../ui/Tabs";
import { canManage, canQuery, REFRESH_MS } from "./queries";
import { EndpointState } from "./State";

const MANAGERS_TABS = ["Turns", "Dashboard", "Review", "Logs", "Gateway", "Grants"];

export function EndpointPage() {
  const { name = "" } = useParams();
  const tab = useLocation().pathname.split("/")[3];
  const query = useQuery({
    queryKey: ["endpoints", name],
    queryFn: () => unwrap(api.GET("/api/v1/endpoints/{name}", { params: { path: { name } } })),
    refetchInterval: (latest) => (latest.state.data ? REFRESH_MS : false),
  });
  const home = `/endpoints/${name}`;
  const others = query.data && canManage(query.data) ? MANAGERS_TABS : [];
  const tabs = others.map((label) => ({ label, to: `${home}/${label.toLowerCase()}` }));
  return (
    <Page
      title={name}
      above={<Link to="/endpoints">Endpoints</Link>}
      badge={query.data && <EndpointState endpoint={query.data} />}
      actions={
        query.data &&
        canQuery(query.data) && (
          <Link className="button" to={`/playground?endpoint=${name}`}>
            <MessagesSquare aria-hidden /> Open in playground
          </Link>
        )
      }
    >
      <Loaded query={query}>
        {(endpoint) => (
          <>
            <Tabs label="Endpoint" tabs={[{ label: "Overview", to: home, end: true }, ...tabs]} />
            <Boundary key={`${name}/${tab}`}>
              <Outlet context={endpoint} />
            </Boundary>
          </>
        )}
      </Loaded>
    </Page>
  );
}
