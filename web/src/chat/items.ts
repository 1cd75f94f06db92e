/** Responses items, the form in which a conversation travels. */

import { type Json, objectsOf, stringOf } from "../api/json";

export type Item = Json;

export function userMessage(text: string, attachments: Json[] = []): Item {
  const parts = [...(text ? [{ type: "input_text", text }] : []), ...attachments];
  return { type: "message", role: "user", content: attachments.length ? parts : text };
}

export function isMessage(item: Item): boolean {
  return (item.type ?? "message") === "message";
}

export function textOf(item: Item): string {
  if (typeof item.content === "string") return item.content;
  const parts = [...objectsOf(item.summary), ...objectsOf(item.content)];
  return parts.map((part) => stringOf(part.text, part.refusal)).join("");
}

/** What the items say, without their tool steps and reasoning. */
export function answerText(items: Item[]): string {
  return items.filter(isMessage).map(textOf).filter(Boolean).join("\n\n");
}
