/** Chat messages, wherever the common model clients and frameworks put them in a span's inputs and outputs. */

import { isObject, type Json, objectOf, objectsOf, stringOf } from "../api/json";

export interface Message {
  role: string;
  text: string;
  calls: { name: string; input: unknown }[];
  /** Parts that are not text, such as images. */
  others: Json[];
}

export interface Chat {
  messages: Message[];
  /** The fields beside the messages. */
  rest: Json;
}

const HOLDERS = ["messages", "input", "output", "choices", "generations", "request"];
const PROMPTS = ["system", "instructions"];
const LANGCHAIN_ROLES = new Map([
  ["human", "user"],
  ["ai", "assistant"],
  ["AIMessageChunk", "assistant"],
  ["system", "system"],
  ["tool", "tool"],
]);

export function chatIn(value: unknown): Chat | undefined {
  const direct = messagesIn(value);
  if (direct) return { messages: direct, rest: {} };
  if (!isObject(value)) return undefined;
  for (const key of HOLDERS) {
    const inner = chatIn(value[key]);
    if (!inner) continue;
    const prompts = PROMPTS.filter((name) => stringOf(value[name]));
    const beside = Object.entries(value).filter(([name]) => name !== key && !prompts.includes(name));
    return {
      messages: [...prompts.map((name) => said("system", value[name])), ...inner.messages],
      rest: { ...Object.fromEntries(beside), ...inner.rest },
    };
  }
  return undefined;
}

/** Only if every entry is a message, so that nothing is left out. */
function messagesIn(value: unknown): Message[] | undefined {
  const found = [value].flat(2).map((entry) => messageOf(objectOf(entry)));
  return found.length > 0 && found.every((one) => one !== undefined) ? found : undefined;
}

function messageOf(entry: Json): Message | undefined {
  if (isObject(entry.message)) return messageOf(entry.message);
  if (entry.type === "function_call") return { ...said("assistant", ""), calls: [callOf(entry)] };
  if (entry.type === "function_call_output") return said("tool", entry.output);
  if (entry.type === "reasoning") return said("reasoning", [entry.summary, entry.content].flatMap(objectsOf));
  const role = stringOf(entry.role, LANGCHAIN_ROLES.get(stringOf(entry.type)));
  if (!role || !("content" in entry || "tool_calls" in entry)) return undefined;
  const message = said(role, entry.content);
  const calls = objectsOf(entry.tool_calls).map(callOf);
  // LangChain repeats Anthropic's `tool_use` parts as `tool_calls`.
  return calls.length ? { ...message, calls } : message;
}

function said(role: string, content: unknown): Message {
  const parts = [content ?? []].flat().map((part) => (isObject(part) ? part : { text: String(part) }));
  const isText = (part: Json) => typeof part.text === "string";
  return {
    role,
    text: parts
      .filter(isText)
      .map((part) => part.text)
      .join("\n"),
    calls: parts.filter((part) => part.type === "tool_use").map(callOf),
    others: parts.filter((part) => !isText(part) && part.type !== "tool_use"),
  };
}

function callOf(call: Json): Message["calls"][number] {
  const named = isObject(call.function) ? call.function : call;
  return { name: stringOf(named.name), input: named.arguments ?? named.args ?? named.input };
}
