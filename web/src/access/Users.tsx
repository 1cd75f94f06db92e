import { useQuery } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import { api, type Schemas, unwrap } from "../api/client";
import { FormButton, textIn } from "../ui/Dialog";
import { Checkbox, TextField } from "../ui/Field";
import { Badge } from "../ui/Layout";
import { ADD, List } from "../ui/List";
import type { Column } from "../ui/Table";
import { Time } from "../ui/Time";
import { usersQuery } from "./queries";

type User = Schemas["User"];

const ADMIN = "Admin: manages everything, and can run code on the server";
const COLUMNS: Column<User>[] = [
  { header: "Name", cell: (user) => <strong className="pre-wrap">{user.name}</strong> },
  {
    header: "Role",
    cell: (user) => (
      <span className="row">
        <Badge tone={user.is_admin ? "info" : "neutral"}>{user.is_admin ? "Admin" : "User"}</Badge>
        {user.uses_oidc && <Badge>Single sign-on</Badge>}
        {user.is_disabled && <Badge tone="bad">Disabled</Badge>}
      </span>
    ),
  },
  { header: "Groups", optional: true, cell: (user) => user.groups.join(", ") || "–" },
  { header: "Added", optional: true, cell: (user) => <Time at={user.created_at} /> },
  { header: "Actions", kind: "actions", cell: (user) => <EditUser user={user} /> },
];

export function Users() {
  function add(form: FormData) {
    const body = { name: textIn(form, "name"), is_admin: form.has("admin"), uses_oidc: form.has("oidc") };
    return unwrap(api.POST("/api/v1/users", { body }));
  }
  return (
    <List
      title="Users"
      description="Users are disabled, never deleted, so a name in a log always means the same user."
      query={useQuery(usersQuery)}
      columns={COLUMNS}
      rowKey={(user) => user.name}
      actions={
        <FormButton title="New user" action="Add" button={{ ...ADD, children: "New user" }} onSubmit={add}>
          <TextField label="Name" name="name" required autoComplete="off" />
          <Checkbox label={ADMIN} name="admin" />
          <Checkbox label="Signs in with single sign-on" name="oidc" />
        </FormButton>
      }
    />
  );
}

function EditUser({ user }: { user: User }) {
  const title = `Edit ${user.name}`;
  function save(form: FormData) {
    const body = { is_admin: form.has("admin"), is_disabled: form.has("disabled") };
    return unwrap(api.PATCH("/api/v1/users/{user}", { params: { path: { user: user.name } }, body }));
  }
  return (
    <FormButton
      title={title}
      action="Save"
      button={{ variant: "ghost", small: true, icon: Pencil, label: title }}
      onSubmit={save}
    >
      <Checkbox label={ADMIN} name="admin" defaultChecked={user.is_admin} />
      <Checkbox
        label="Disabled: all tokens and sessions are refused"
        name="disabled"
        defaultChecked={user.is_disabled}
      />
    </FormButton>
  );
}
