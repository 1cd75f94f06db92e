/** A request written as JSON, for endpoints that do not chat: embedding models and plain Python models. */

import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { decoded } from "../api/json";
import { invocationsPath } from "../endpoints/queries";
import { Button } from "../ui/Button";
import { Code } from "../ui/Code";
import { TextArea } from "../ui/Field";
import { formatDuration } from "../ui/format";
import { Badge } from "../ui/Layout";
import { ErrorNotice } from "../ui/States";
import { ORIGIN_HEADER } from "./settings";
import { type PickerProps, TargetPicker } from "./TargetPicker";

export function RawCall(picker: PickerProps) {
  const url = invocationsPath(picker.target.endpoint.name, picker.target.version);
  const [body, setBody] = useState('{\n  "input": "Hello!"\n}');
  // Both texts stay as they were written, so that no number is rounded on the way.
  const call = useMutation({
    async mutationFn(_: string) {
      const started = performance.now();
      const response = await fetch(url, {
        method: "POST",
        headers: { "content-type": "application/json", ...ORIGIN_HEADER },
        body,
      });
      return { response, text: await response.text(), ms: performance.now() - started };
    },
  });
  const reply = call.variables === url ? call.data : undefined;
  return (
    <section className="lane" aria-label="Request">
      <TargetPicker {...picker} />
      <div className="panel-body stack">
        <TextArea
          label="Request body"
          className="mono"
          rows={9}
          spellCheck={false}
          value={body}
          hint={`POST ${url}`}
          onChange={(event) => setBody(event.target.value)}
        />
        <div className="row">
          <Button variant="primary" busy={call.isPending} onClick={() => call.mutate(url)}>
            Send
          </Button>
          <span className="row" role="status">
            {reply && (
              <>
                <Badge tone={reply.response.ok ? "good" : "bad"}>Status {reply.response.status}</Badge>
                <span className="muted small-text">{formatDuration(reply.ms)}</span>
              </>
            )}
          </span>
        </div>
        <ErrorNotice error={call.error} />
        {reply && (
          <Code wrap isJson={decoded(reply.text) !== reply.text} text={reply.text} label="Copy the reply" />
        )}
      </div>
    </section>
  );
}
