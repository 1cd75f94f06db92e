/** The fields that say who judges and what, for a run and for a monitor. */

import { useState } from "react";
import type { Schemas } from "../api/client";
import { canQuery, isModel, useEndpoints } from "../endpoints/queries";
import { textIn } from "../ui/Dialog";
import { Checkbox, Select, TextArea } from "../ui/Field";
import { inWords, linesOf } from "./parts";

type Judging = Omit<Schemas["Monitoring"], "sample">;
type Metric = NonNullable<Judging["metrics"]>[number];

const LOCAL = "local";
export const WITHOUT_EXPECTATIONS: Metric[] = [
  "groundedness",
  "relevance_to_query",
  "safety",
  "chunk_relevance",
  "citation_support",
];
export const ALL_METRICS: Metric[] = [
  "correctness",
  ...WITHOUT_EXPECTATIONS,
  "context_sufficiency",
  "document_recall",
  "guideline_adherence",
  "expected_tools",
];

export function JudgingFields({ offered, given }: { offered: Metric[]; given?: Partial<Judging> }) {
  const models = (useEndpoints().data ?? [])
    .filter((one) => isModel(one) && canQuery(one))
    .map((one) => one.name);
  const [judge, setJudge] = useState(given?.judge && models.includes(given.judge) ? given.judge : LOCAL);
  return (
    <>
      <Select
        label="Judge"
        name="judge"
        value={judge}
        onChange={(event) => setJudge(event.target.value)}
        hint={judge === LOCAL && "They run on the server's CPU, and cannot follow guidelines."}
      >
        <option value={LOCAL}>Local models</option>
        {models.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </Select>
      <fieldset className="judge-choices">
        <legend>What to judge</legend>
        {offered.map((metric) => (
          <Checkbox
            key={metric}
            name="metrics"
            value={metric}
            label={inWords(metric)}
            defaultChecked={given?.metrics?.includes(metric) ?? true}
          />
        ))}
      </fieldset>
      {judge !== LOCAL && (
        <TextArea
          label="Guidelines"
          name="guidelines"
          rows={2}
          hint="Rules for every answer, one on each line. Optional."
          defaultValue={given?.guidelines?.join("\n")}
        />
      )}
    </>
  );
}

export function judgingIn(form: FormData) {
  return {
    judge: textIn(form, "judge"),
    metrics: form.getAll("metrics") as Metric[],
    guidelines: linesOf(textIn(form, "guidelines")),
  };
}
