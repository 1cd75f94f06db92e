import { useQuery } from "@tanstack/react-query";
import { Lock, Pencil } from "lucide-react";
import { useSearchParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { useEndpoint } from "../endpoints/queries";
import { FormButton, textIn } from "../ui/Dialog";
import { Select } from "../ui/Field";
import { Badge } from "../ui/Layout";
import { ADD, List, RemoveButton } from "../ui/List";
import { Empty, Loaded } from "../ui/States";
import { LEVELS, type Level } from "./levels";
import { PrincipalField } from "./PrincipalField";
import { heldQuery } from "./queries";

type Guarded = Pick<Schemas["HeldResource"], "collection" | "name">;

export function EndpointGrants() {
  return <Grants collection="endpoints" name={useEndpoint().name} />;
}

/** The grants on whichever resource the address names, as `?on=indexes/NAME`. */
export function AnyGrants() {
  const [search, setSearch] = useSearchParams();
  const keyOf = ({ collection, name }: Guarded) => `${collection}/${name}`;
  return (
    <Loaded query={useQuery(heldQuery)}>
      {(held) => {
        const managed = held.filter((one) => one.level === "CAN_MANAGE");
        const chosen = managed.find((one) => keyOf(one) === search.get("on")) ?? managed[0];
        if (!chosen)
          return (
            <Empty title="You manage nothing yet" icon={Lock}>
              Grants are given on endpoints, indexes and connections.
            </Empty>
          );
        return (
          <>
            <div className="row">
              <Select
                label="Resource"
                value={keyOf(chosen)}
                onChange={(event) => setSearch({ on: event.target.value })}
              >
                {managed.map((one) => (
                  <option key={keyOf(one)} value={keyOf(one)}>
                    {one.name} ({one.resource_type})
                  </option>
                ))}
              </Select>
            </div>
            <Grants collection={chosen.collection} name={chosen.name} />
          </>
        );
      }}
    </Loaded>
  );
}

function Grants(path: Guarded) {
  const query = useQuery({
    queryKey: ["grants", path],
    queryFn: () => unwrap(api.GET("/api/v1/{collection}/{name}/grants", { params: { path } })),
  });
  function grant(principal: string, form: FormData) {
    const body = { principal, level: textIn(form, "level") as Level };
    return unwrap(api.POST("/api/v1/{collection}/{name}/grants", { params: { path }, body }));
  }
  const levelField = (level: Level) => (
    <Select label="Level" name="level" defaultValue={level} hint="Each level includes those before it.">
      {Object.entries(LEVELS)
        .filter(([value]) => value !== "CAN_REVIEW" || path.collection === "endpoints")
        .map(([value, words]) => (
          <option key={value} value={value}>
            {words}
          </option>
        ))}
    </Select>
  );
  return (
    <List
      title="Grants"
      description={`Who may use ${path.name}. Admins manage everything without a grant.`}
      query={query}
      rowKey={(one) => one.principal}
      empty={<Empty title="Only admins have access" icon={Lock} />}
      actions={
        <FormButton
          title={`Grant access to ${path.name}`}
          action="Grant"
          button={{ ...ADD, children: "Grant access" }}
          onSubmit={(form) => grant(textIn(form, "principal"), form)}
        >
          <PrincipalField withGroups />
          {levelField("CAN_QUERY")}
        </FormButton>
      }
      columns={[
        { header: "Principal", cell: (one) => <strong className="pre-wrap">{one.principal}</strong> },
        { header: "Kind", cell: (one) => <Badge>{one.kind}</Badge> },
        { header: "Level", cell: (one) => LEVELS[one.level] },
        {
          header: "Actions",
          kind: "actions",
          cell: ({ principal, level }) => (
            <>
              <FormButton
                title={`Change the level of ${principal}`}
                action="Save"
                button={{
                  variant: "ghost",
                  small: true,
                  icon: Pencil,
                  label: `Change the level of ${principal}`,
                }}
                onSubmit={(form) => grant(principal, form)}
              >
                {levelField(level)}
              </FormButton>
              <RemoveButton
                action="Revoke"
                what={`the grant of ${principal}`}
                onSubmit={() =>
                  unwrap(
                    api.DELETE("/api/v1/{collection}/{name}/grants/{principal}", {
                      params: { path: { ...path, principal } },
                    }),
                  )
                }
              >
                A user keeps whatever their groups give them.
              </RemoveButton>
            </>
          ),
        },
      ]}
    />
  );
}
