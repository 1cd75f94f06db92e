import { Play } from "lucide-react";
import { useNavigate } from "react-router";
import { api, unwrap } from "../api/client";
import { useEndpoint } from "../endpoints/queries";
import { FormButton, textIn } from "../ui/Dialog";
import { Select } from "../ui/Field";
import { plural } from "../ui/format";
import { ALL_METRICS, JudgingFields, judgingIn } from "./Judging";
import { runPath, useDatasets, useRuns } from "./queries";

export function StartRun({ dataset }: { dataset?: string }) {
  const { name, versions } = useEndpoint();
  const navigate = useNavigate();
  const datasets = useDatasets(name).data ?? [];
  const latest = useRuns(name).data?.[0];
  const start = (form: FormData) => {
    const body = { dataset: textIn(form, "dataset"), version: textIn(form, "version"), ...judgingIn(form) };
    return unwrap(api.POST("/api/v1/endpoints/{name}/evaluations", { params: { path: { name } }, body }));
  };
  return (
    <FormButton
      title="New run"
      action="Start"
      button={{ variant: "primary", icon: Play, children: "New run", disabled: datasets.length === 0 }}
      onSubmit={start}
      onDone={(run) => navigate(runPath(name, run.number))}
    >
      <Select label="Dataset" name="dataset" defaultValue={dataset ?? latest?.source}>
        {datasets.map((one) => (
          <option key={one.name} value={one.name}>
            {one.name} ({plural(one.rows, "row")})
          </option>
        ))}
      </Select>
      <Select label="Version" name="version" hint="The agent really runs for each row, with its tools.">
        {versions
          .filter((version) => version.state === "ready")
          .toReversed()
          .map((version) => (
            <option key={version.number} value={version.name}>
              {version.name} ({version.traffic}% of the traffic)
            </option>
          ))}
      </Select>
      <JudgingFields offered={ALL_METRICS} given={{ judge: latest?.judge }} />
    </FormButton>
  );
}
