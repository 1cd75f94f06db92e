/** An endpoint's rate limits and guardrails. */

import { useQuery } from "@tanstack/react-query";
import { Gauge, Pencil } from "lucide-react";
import { api, unwrap } from "../api/client";
import { FormButton, textIn } from "../ui/Dialog";
import { Select, TextArea, TextField } from "../ui/Field";
import { formatNumber } from "../ui/format";
import { Card, Facts } from "../ui/Layout";
import { ADD, RemoveButton } from "../ui/List";
import { Empty, Loaded } from "../ui/States";
import { Table } from "../ui/Table";
import { useEndpoint } from "./queries";

const ROUTE = "/api/v1/endpoints/{name}/gateway";
const KEYS = {
  endpoint: "The whole endpoint",
  user: "Each user",
  user_group: "Group",
  service_principal: "Service principal",
};
const BEHAVIORS = { NONE: "Allowed", MASK: "Masked", BLOCK: "Blocked" };

const read = (name: string) => unwrap(api.GET(ROUTE, { params: { path: { name } } }));

type Gateway = Awaited<ReturnType<typeof read>>;
type Limit = NonNullable<Gateway["rate_limits"]>[number];

interface PartProps {
  gateway: Gateway;
  change: (changes: (latest: Gateway) => Gateway) => Promise<unknown>;
}

export function GatewayPage() {
  const { name } = useEndpoint();
  const query = useQuery({ queryKey: ["gateway", name], queryFn: () => read(name) });
  // The route replaces everything, so a change starts from what is stored now and not from what is shown.
  const change: PartProps["change"] = async (changes) => {
    const latest = await read(name);
    return unwrap(api.PUT(ROUTE, { params: { path: { name } }, body: { ...latest, ...changes(latest) } }));
  };
  return (
    <Loaded query={query}>
      {(gateway) => (
        <>
          <Limits {...{ gateway, change }} />
          <div className="grid">
            <Guardrail title="Requests" side="input" {...{ gateway, change }} />
            <Guardrail title="Answers" side="output" {...{ gateway, change }} />
          </div>
        </>
      )}
    </Loaded>
  );
}

function subjectOf({ key = "endpoint", principal }: Limit): string {
  return principal ? `${key === "user" ? "User" : KEYS[key]} ${principal}` : KEYS[key];
}

function Limits({ gateway, change }: PartProps) {
  const without = (latest: Gateway, limit: Limit) =>
    (latest.rate_limits ?? []).filter((other) => subjectOf(other) !== subjectOf(limit));
  function set(form: FormData) {
    const count = (name: string) => (textIn(form, name) ? Number(form.get(name)) : null);
    const limit = {
      key: textIn(form, "key") as Limit["key"],
      principal: textIn(form, "principal") || null,
      calls: count("calls"),
      tokens: count("tokens"),
    };
    return change((latest) => ({ rate_limits: [...without(latest, limit), limit] }));
  }
  return (
    <Card
      flush
      title="Rate limits"
      actions={
        <FormButton
          title="Set a limit"
          action="Save"
          button={{ ...ADD, children: "Set a limit" }}
          onSubmit={set}
        >
          <Select label="For" name="key" hint="It replaces an earlier limit for the same callers.">
            {Object.entries(KEYS).map(([key, words]) => (
              <option key={key} value={key}>
                {words}
              </option>
            ))}
          </Select>
          <TextField
            label="Name"
            name="principal"
            hint="Of the group or service principal, or of one user."
          />
          <TextField label="Calls a minute" name="calls" type="number" min={0} />
          <TextField label="Tokens a minute" name="tokens" type="number" min={0} />
        </FormButton>
      }
    >
      <Table
        label="Rate limits"
        rows={gateway.rate_limits ?? []}
        rowKey={(_, index) => index}
        empty={<Empty title="No rate limits" icon={Gauge} />}
        columns={[
          { header: "For", cell: subjectOf },
          { header: "Calls/min", kind: "number", cell: (limit) => formatNumber(limit.calls) },
          { header: "Tokens/min", kind: "number", cell: (limit) => formatNumber(limit.tokens) },
          {
            header: "Actions",
            kind: "actions",
            cell: (limit) => (
              <RemoveButton
                what="this limit"
                onSubmit={() => change((latest) => ({ rate_limits: without(latest, limit) }))}
              >
                {subjectOf(limit)} will no longer be held to it.
              </RemoveButton>
            ),
          },
        ]}
      />
    </Card>
  );
}

function Guardrail({
  title,
  side,
  gateway,
  change,
}: PartProps & { title: string; side: "input" | "output" }) {
  const {
    pii,
    invalid_keywords: blocked = [],
    masked_keywords: masked = [],
  } = gateway.guardrails?.[side] ?? {};
  const behavior = pii?.behavior ?? "NONE";
  const label = `Edit the guardrail on ${title.toLowerCase()}`;
  function save(form: FormData) {
    const lines = (name: string) =>
      textIn(form, name)
        .split("\n")
        .map((line) => line.trim())
        .filter(Boolean);
    const guardrail = {
      pii: { behavior: textIn(form, "pii") as typeof behavior },
      invalid_keywords: lines("blocked"),
      masked_keywords: lines("masked"),
    };
    return change((latest) => ({ guardrails: { ...latest.guardrails, [side]: guardrail } }));
  }
  return (
    <Card
      title={`Guardrail on ${title.toLowerCase()}`}
      actions={
        <FormButton
          title={label}
          action="Save"
          button={{ variant: "ghost", small: true, icon: Pencil, label }}
          onSubmit={save}
        >
          <Select label="Personal data" name="pii" defaultValue={behavior}>
            {Object.entries(BEHAVIORS).map(([value, words]) => (
              <option key={value} value={value}>
                {words}
              </option>
            ))}
          </Select>
          <TextArea
            label="Blocked words"
            name="blocked"
            hint="One a line."
            defaultValue={blocked.join("\n")}
          />
          <TextArea label="Masked words" name="masked" hint="One a line." defaultValue={masked.join("\n")} />
        </FormButton>
      }
    >
      <Facts
        facts={{
          "Personal data": BEHAVIORS[behavior],
          "Blocked words": blocked.join(", ") || "None",
          "Masked words": masked.join(", ") || "None",
        }}
      />
    </Card>
  );
}
