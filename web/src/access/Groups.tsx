import { useQuery } from "@tanstack/react-query";
import { UserPlus, UsersRound, X } from "lucide-react";
import { api, type Schemas, unwrap } from "../api/client";
import { FormButton, textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { ADD, List, RemoveButton } from "../ui/List";
import { Empty } from "../ui/States";
import type { Column } from "../ui/Table";
import { PrincipalField } from "./PrincipalField";
import { groupsQuery } from "./queries";

const join = (group: string, members: string[]) =>
  unwrap(api.POST("/api/v1/groups/{group}", { params: { path: { group } }, body: { members } }));

const COLUMNS: Column<Schemas["Group"]>[] = [
  { header: "Name", cell: (group) => <strong className="pre-wrap">{group.name}</strong> },
  {
    header: "Members",
    cell: ({ name, members }) => (
      <div className="row">
        {members.map((user) => (
          <Member key={user} group={name} user={user} />
        ))}
        {!members.length && <span className="muted">None</span>}
      </div>
    ),
  },
  {
    header: "Actions",
    kind: "actions",
    cell: ({ name: group }) => (
      <>
        <FormButton
          title={`Add to ${group}`}
          action="Add"
          button={{ variant: "ghost", small: true, icon: UserPlus, label: `Add to ${group}` }}
          onSubmit={(form) => join(group, [textIn(form, "principal")])}
        >
          <PrincipalField />
        </FormButton>
        <RemoveButton
          what={group}
          onSubmit={() => unwrap(api.DELETE("/api/v1/groups/{group}", { params: { path: { group } } }))}
        >
          Its members lose what was granted to the group.
        </RemoveButton>
      </>
    ),
  },
];

export function Groups() {
  return (
    <List
      title="Groups"
      description="A member holds whatever is granted to the group."
      query={useQuery(groupsQuery)}
      columns={COLUMNS}
      rowKey={(group) => group.name}
      empty={
        <Empty title="No groups" icon={UsersRound}>
          Make one to grant a whole team at once.
        </Empty>
      }
      actions={
        <FormButton
          title="New group"
          action="Add"
          button={{ ...ADD, children: "New group" }}
          onSubmit={(form) => join(textIn(form, "name"), [])}
        >
          <TextField label="Name" name="name" required autoComplete="off" />
        </FormButton>
      }
    />
  );
}

function Member({ group, user }: { group: string; user: string }) {
  const title = `Remove ${user} from ${group}`;
  return (
    <FormButton
      danger
      title={title}
      action="Remove"
      button={{
        small: true,
        "aria-label": title,
        children: (
          <>
            {user} <X aria-hidden />
          </>
        ),
      }}
      onSubmit={() =>
        unwrap(api.DELETE("/api/v1/groups/{group}/members/{user}", { params: { path: { group, user } } }))
      }
    >
      <p>They lose what was granted to the group.</p>
    </FormButton>
  );
}
