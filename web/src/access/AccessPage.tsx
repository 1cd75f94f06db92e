import { Navigate, Route, Routes } from "react-router";
import { useMe } from "../console/session";
import { Page } from "../ui/Layout";
import { Tabs } from "../ui/Tabs";
import { Audit } from "./Audit";
import { AnyGrants } from "./Grants";
import { Groups } from "./Groups";
import { Clients, Tokens } from "./Tokens";
import { Users } from "./Users";

const TABS = [
  { path: "tokens", label: "Tokens", element: <Tokens /> },
  { path: "grants", label: "Grants", element: <AnyGrants /> },
  { path: "users", label: "Users", element: <Users />, isForAdmins: true },
  { path: "groups", label: "Groups", element: <Groups />, isForAdmins: true },
  { path: "clients", label: "Clients", element: <Clients />, isForAdmins: true },
  { path: "audit", label: "Audit", element: <Audit />, isForAdmins: true },
];

export function AccessPage() {
  const me = useMe();
  const shown = TABS.filter((tab) => me.is_admin || !tab.isForAdmins);
  return (
    <Page title="Access" description="Who may use this server, and what they may do.">
      <Tabs label="Access" tabs={shown.map(({ path, label }) => ({ label, to: `/access/${path}` }))} />
      <Routes>
        {TABS.map(({ path, element }) => (
          <Route key={path} path={path} element={element} />
        ))}
        <Route path="*" element={<Navigate replace to="/access/tokens" />} />
      </Routes>
    </Page>
  );
}
