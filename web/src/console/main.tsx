import { SearchX } from "lucide-react";
import { type ComponentType, lazy } from "react";
import { Link, Navigate, Route, Routes } from "react-router";
import { hasStatus } from "../api/client";
import { EndpointPage } from "../endpoints/EndpointPage";
import { Page } from "../ui/Layout";
import { mount, queries } from "../ui/mount";
import { Empty } from "../ui/States";
import { Shell } from "./Shell";
import { SignInPage } from "./SignInPage";
import { meQuery } from "./session";

/** A page whose code is fetched when it is first opened. */
function page<Name extends string>(name: Name, load: () => Promise<Record<NoInfer<Name>, ComponentType>>) {
  const Lazy = lazy<ComponentType>(async () => ({ default: (await load())[name] }));
  return <Lazy />;
}

// A session that has ended shows first as a refused query. Asking who we are then leads to the sign-in page.
queries.getQueryCache().subscribe((event) => {
  const isRefused =
    event.type === "updated" && event.action.type === "error" && hasStatus(event.action.error, 401);
  if (isRefused && event.query.queryKey[0] !== meQuery.queryKey[0]) queries.invalidateQueries(meQuery);
});

const notFound = (
  <Page title="Not found">
    <Empty title="There is no such page" icon={SearchX}>
      <Link to="/endpoints">See the endpoints</Link>
    </Empty>
  </Page>
);

mount(
  "/app",
  <Routes>
    <Route path="login" element={<SignInPage />} />
    <Route element={<Shell />}>
      <Route index element={<Navigate replace to="/playground" />} />
      <Route
        path="playground"
        element={page("PlaygroundPage", () => import("../playground/PlaygroundPage"))}
      />
      <Route path="resources/*" element={page("ResourcesPage", () => import("../resources/ResourcesPage"))} />
      <Route path="access/*" element={page("AccessPage", () => import("../access/AccessPage"))} />
      <Route path="endpoints" element={page("EndpointsPage", () => import("../endpoints/EndpointsPage"))} />
      <Route path="endpoints/:name" element={<EndpointPage />}>
        <Route index element={page("OverviewPage", () => import("../endpoints/OverviewPage"))} />
        <Route path="logs" element={page("LogsPage", () => import("../endpoints/LogsPage"))} />
        <Route path="gateway" element={page("GatewayPage", () => import("../endpoints/GatewayPage"))} />
        <Route path="grants" element={page("EndpointGrants", () => import("../access/Grants"))} />
        <Route path="turns" element={page("TurnsPage", () => import("../turns/TurnsPage"))} />
        <Route path="turns/:id" element={page("TurnPage", () => import("../turns/TurnPage"))} />
        <Route path="dashboard" element={page("DashboardPage", () => import("../turns/DashboardPage"))} />
        <Route path="review/*" element={page("ManagePage", () => import("../review/ManagePage"))} />
      </Route>
      <Route
        path="evaluation/*"
        element={page("EvaluationPage", () => import("../evaluation/EvaluationPage"))}
      />
      <Route path="*" element={notFound} />
    </Route>
  </Routes>,
);
