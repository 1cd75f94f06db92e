import { Navigate, Route, Routes } from "react-router";
import { Page } from "../ui/Layout";
import { Tabs } from "../ui/Tabs";
import { Connections } from "./Connections";
import { Indexes } from "./Indexes";
import { Models } from "./Models";

const TABS = [
  { path: "indexes", label: "Indexes", element: <Indexes /> },
  { path: "connections", label: "Connections", element: <Connections /> },
  { path: "models", label: "Models", element: <Models /> },
];

export function ResourcesPage() {
  return (
    <Page title="Resources" description="What agents may use, once they declare it.">
      <Tabs label="Resources" tabs={TABS.map(({ path, label }) => ({ label, to: `/resources/${path}` }))} />
      <Routes>
        {TABS.map(({ path, element }) => (
          <Route key={path} path={path} element={element} />
        ))}
        <Route path="*" element={<Navigate replace to="/resources/indexes" />} />
      </Routes>
    </Page>
  );
}
