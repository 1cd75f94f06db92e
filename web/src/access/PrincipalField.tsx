import { useQuery } from "@tanstack/react-query";
import { useId } from "react";
import { useMe } from "../console/session";
import { TextField } from "../ui/Field";
import { groupsQuery, usersQuery } from "./queries";

/** The form field `principal`. Only an admin may list the names that it suggests. */
export function PrincipalField({ withGroups }: { withGroups?: boolean }) {
  const id = useId();
  const enabled = useMe().is_admin;
  const { data: users = [] } = useQuery({ ...usersQuery, enabled });
  const { data: groups = [] } = useQuery({ ...groupsQuery, enabled });
  return (
    <>
      <TextField
        label={withGroups ? "User or group" : "User"}
        name="principal"
        required
        autoComplete="off"
        list={id}
      />
      <datalist id={id}>
        {[...(withGroups ? groups : []), ...users].map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}
