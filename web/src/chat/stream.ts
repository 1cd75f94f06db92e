/** Reading a Responses stream, and building the answer from its events. */

import { isObject, type Json, objectOf, objectsOf, stringOf } from "../api/json";
import type { Item } from "./items";

export interface Answer {
  /** The turn's id, once the server has named it. */
  id?: string;
  status: "streaming" | "done" | "stopped" | "failed";
  output: Item[];
  customOutputs?: Json | null;
  usage?: Json | null;
  trace?: Json;
  error?: string;
  /** Why the agent's answer ends early, such as `max_output_tokens`. */
  cutShort?: string;
}

/** The events of each piece that arrives. */
export async function* readEvents(response: Response): AsyncGenerator<Json[]> {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data: {")).map((line) => JSON.parse(line.slice(6)));
  }
}

export function withEvent<T extends Answer>(before: T, event: Json): T {
  const response = objectOf(event.response);
  const { trace } = objectOf(event.databricks_output);
  const custom = event.custom_outputs ?? response.custom_outputs;
  const answer: T = { ...before, output: outputWith(before.output, event) };
  answer.id ??= stringOf(response.id) || undefined;
  if (isObject(trace)) answer.trace = trace;
  if (isObject(custom)) answer.customOutputs = { ...answer.customOutputs, ...custom };
  if (isObject(response.usage)) answer.usage = response.usage;
  switch (event.type) {
    case "response.completed":
    case "response.incomplete": {
      const cutShort = stringOf(objectOf(response.incomplete_details).reason);
      return { ...answer, status: "done", output: objectsOf(response.output), cutShort };
    }
    case "response.failed":
      return {
        ...answer,
        status: "failed",
        error: stringOf(objectOf(response.error).message, "The agent failed."),
      };
    default:
      return answer;
  }
}

function outputWith(output: Item[], event: Json): Item[] {
  const index = Math.min(Number(event.output_index), output.length);
  if (Number.isNaN(index)) return output;
  const item = output[index] ?? {};
  const put = (changed: Item) => output.toSpliced(index, 1, changed);
  const delta = stringOf(event.delta);
  switch (event.type) {
    case "response.output_item.added":
    case "response.output_item.done":
      return put(objectOf(event.item));
    case "response.output_text.delta":
    case "response.refusal.delta":
      return put({ ...item, content: extended(item.content, event.content_index, "output_text", delta) });
    case "response.reasoning.delta":
    case "response.reasoning_text.delta":
      return put({ ...item, content: extended(item.content, event.content_index, "reasoning_text", delta) });
    case "response.reasoning_summary_text.delta":
      return put({ ...item, summary: extended(item.summary, event.summary_index, "summary_text", delta) });
    case "response.function_call_arguments.delta":
      return put({ ...item, arguments: stringOf(item.arguments) + delta });
    default:
      return output;
  }
}

function extended(given: unknown, position: unknown, type: string, delta: string): Json[] {
  const parts = objectsOf(given);
  const index = Math.min(Number(position ?? 0), parts.length);
  return parts.toSpliced(index, 1, { type, ...parts[index], text: stringOf(parts[index]?.text) + delta });
}
