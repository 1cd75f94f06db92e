import { useQuery } from "@tanstack/react-query";
import { Braces } from "lucide-react";
import type { ChangeEvent } from "react";
import { api, unwrap } from "../api/client";
import { asText, objectOf, objectsOf } from "../api/json";
import { Fold } from "../chat/Steps";
import { Button } from "../ui/Button";
import { JsonView } from "../ui/Code";
import { TextArea, TextField } from "../ui/Field";
import type { Problems, Settings } from "./settings";

interface SettingsProps {
  endpoint: string;
  settings: Settings;
  problems: Problems;
  onChange: (settings: Settings) => void;
}

export function SettingsPanel({ endpoint, settings, problems, onChange }: SettingsProps) {
  const { data: schema = {} } = useQuery({
    queryKey: ["endpoints", endpoint, "openapi"],
    queryFn: () =>
      unwrap(api.GET("/api/v1/endpoints/{name}/openapi", { params: { path: { name: endpoint } } })),
    select: (document) => objectOf(objectOf(objectOf(document.components).schemas).CustomInputs),
  });
  const [example] = objectsOf(schema.examples);
  const bound = (name: keyof Settings) => ({
    value: settings[name],
    error: problems[name],
    onChange: (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) =>
      onChange({ ...settings, [name]: event.target.value }),
  });
  return (
    <>
      <TextArea
        label="Custom inputs"
        className="mono"
        rows={6}
        spellCheck={false}
        placeholder='{"k": 3}'
        hint="JSON that reaches the agent as custom_inputs."
        {...bound("custom_inputs")}
      />
      {example && (
        <div>
          <Button small onClick={() => onChange({ ...settings, custom_inputs: asText(example) })}>
            Use the endpoint's example
          </Button>
        </div>
      )}
      {"properties" in schema && (
        <Fold title="Schema" icon={Braces}>
          <JsonView value={schema} />
        </Fold>
      )}
      <TextArea
        label="Instructions"
        hint="A system message at the start of the conversation."
        {...bound("instructions")}
      />
      <div className="grid parameters">
        <TextField label="Temperature" inputMode="decimal" placeholder="Default" {...bound("temperature")} />
        <TextField
          label="Max output tokens"
          inputMode="numeric"
          placeholder="Default"
          {...bound("max_output_tokens")}
        />
      </div>
      <TextArea
        label="Other parameters"
        className="mono"
        spellCheck={false}
        placeholder='{"top_p": 0.9}'
        hint="JSON with any other fields of a request."
        {...bound("others")}
      />
    </>
  );
}
