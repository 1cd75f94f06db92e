import { FlaskConical } from "lucide-react";
import { Navigate, Outlet, Route, Routes, useLocation, useNavigate, useParams } from "react-router";
import { canManage, type Endpoint, isModel, useEndpoints } from "../endpoints/queries";
import { Select } from "../ui/Field";
import { Page } from "../ui/Layout";
import { Boundary, Empty, Loaded } from "../ui/States";
import { Tabs } from "../ui/Tabs";
import { ComparisonPage } from "./ComparisonPage";
import { DatasetPage } from "./DatasetPage";
import { DatasetsPage } from "./DatasetsPage";
import { MonitorPage } from "./MonitorPage";
import { ResultPage } from "./ResultPage";
import { RunPage } from "./RunPage";
import { RunsPage } from "./RunsPage";
import "./evaluation.css";

const TABS = ["Runs", "Datasets", "Monitor"];

export function EvaluationPage() {
  return (
    <Routes>
      <Route index element={<Frame />} />
      <Route path=":name" element={<Frame />}>
        <Route index element={<Navigate replace to="runs" />} />
        <Route path="runs" element={<RunsPage />} />
        <Route path="runs/:number" element={<RunPage />} />
        <Route path="runs/:number/rows/:place" element={<ResultPage />} />
        <Route path="runs/:number/against/:before" element={<ComparisonPage />} />
        <Route path="datasets" element={<DatasetsPage />} />
        <Route path="datasets/:dataset" element={<DatasetPage />} />
        <Route path="monitor" element={<MonitorPage />} />
        <Route path="*" element={<Empty title="There is no such page" />} />
      </Route>
    </Routes>
  );
}

function Frame() {
  const { name } = useParams();
  const { pathname } = useLocation();
  const navigate = useNavigate();
  const query = useEndpoints();
  const managed = (query.data ?? []).filter(canManage).toSorted(agentsFirst);
  const endpoint = managed.find((one) => one.name === name);
  const picker = managed.length > 0 && (
    <Select
      hideLabel
      label="Endpoint"
      value={endpoint?.name ?? ""}
      onChange={(event) => navigate(`/evaluation/${event.target.value}/${pathname.split("/")[3] ?? "runs"}`)}
    >
      {!endpoint && <option value="">Pick an endpoint</option>}
      {managed.map((one) => (
        <option key={one.name}>{one.name}</option>
      ))}
    </Select>
  );
  const tabs = TABS.map((label) => ({ label, to: `/evaluation/${name}/${label.toLowerCase()}` }));
  return (
    <Page title="Evaluation" actions={picker}>
      <Loaded query={query}>
        {() => {
          if (!name && managed[0]) return <Navigate replace to={`/evaluation/${managed[0].name}/runs`} />;
          if (!endpoint) {
            return (
              <Empty
                title={name ? `You manage no endpoint named ${name}` : "You manage no endpoint"}
                icon={FlaskConical}
              >
                <p>Datasets and runs hold users' words, so they need CAN_MANAGE on their endpoint.</p>
              </Empty>
            );
          }
          return (
            <>
              <Tabs label="Evaluation" tabs={tabs} />
              <Boundary key={pathname}>
                <Outlet context={endpoint} />
              </Boundary>
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function agentsFirst(one: Endpoint, other: Endpoint): number {
  return Number(isModel(one)) - Number(isModel(other));
}
