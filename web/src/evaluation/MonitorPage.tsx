import { useQuery } from "@tanstack/react-query";
import { Activity } from "lucide-react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { REFRESH_MS, useEndpoint } from "../endpoints/queries";
import { FormButton, textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { formatNumber, formatPercent } from "../ui/format";
import { Card, Facts } from "../ui/Layout";
import { Empty, Loaded, Notice } from "../ui/States";
import { JudgingFields, judgingIn, WITHOUT_EXPECTATIONS } from "./Judging";
import { inWords } from "./parts";

const ROUTE = "/api/v1/endpoints/{name}/monitor";

export function MonitorPage() {
  const { name } = useEndpoint();
  const params = { path: { name } };
  const query = useQuery({
    queryKey: ["monitor", name],
    queryFn: () => unwrap(api.GET(ROUTE, { params })),
    refetchInterval: REFRESH_MS,
  });
  const stop = (
    <FormButton title="Stop the monitor" action="Stop" onSubmit={() => unwrap(api.DELETE(ROUTE, { params }))}>
      <p>No more turns are judged. The scores so far stay on the dashboard.</p>
    </FormButton>
  );
  return (
    <Loaded query={query}>
      {({ monitor }) => (
        <Card
          title="Monitor"
          actions={
            <>
              <Settings given={monitor?.settings} />
              {monitor && stop}
            </>
          }
        >
          {monitor ? (
            <>
              {monitor.last_error && <Notice tone="warn">{monitor.last_error}</Notice>}
              <Facts
                facts={{
                  Sample: `${formatPercent(monitor.settings.sample)} of the answered turns`,
                  Judge: monitor.settings.judge,
                  Judges: monitor.settings.metrics?.map(inWords).join(", ") ?? "All that have their inputs",
                  Guidelines: monitor.settings.guidelines?.join(" · "),
                  "Turns judged": formatNumber(monitor.judged),
                  "Turns skipped": monitor.skipped > 0 && formatNumber(monitor.skipped),
                  "Runs as": monitor.creator,
                  Scores: <Link to={`/endpoints/${name}/dashboard`}>On the dashboard, by version</Link>,
                }}
              />
            </>
          ) : (
            <Empty title={`${name} is not monitored`} icon={Activity}>
              <p>
                A monitor judges a sample of live turns after they are answered, so that a canary can be
                compared.
              </p>
            </Empty>
          )}
        </Card>
      )}
    </Loaded>
  );
}

function Settings({ given }: { given?: Schemas["Monitoring"] }) {
  const { name } = useEndpoint();
  const save = (form: FormData) => {
    const body = { sample: Number(textIn(form, "percent")) / 100, ...judgingIn(form) };
    return unwrap(api.PUT(ROUTE, { params: { path: { name } }, body }));
  };
  return (
    <FormButton
      title="Monitor live turns"
      action={given ? "Save" : "Start"}
      button={given ? { children: "Change" } : { variant: "primary", children: "Start a monitor" }}
      onSubmit={save}
    >
      <TextField
        label="Percentage of turns"
        name="percent"
        type="number"
        required
        min={0.001}
        max={100}
        step="any"
        defaultValue={Number(((given?.sample ?? 0.1) * 100).toPrecision(6))}
      />
      <JudgingFields offered={WITHOUT_EXPECTATIONS} given={given} />
    </FormButton>
  );
}
