/** An MLflow trace as a tree of spans. An agent wrote it, so any part may be missing or malformed. */

import { decoded, type Json, objectOf, objectsOf, stringOf } from "../api/json";

export interface Span {
  /** Its place in the tree's order. Its descendants follow it, up to `last`. */
  index: number;
  last: number;
  depth: number;
  parent?: Span;
  /** Its place among its siblings, from 1, and their number. */
  position: number;
  siblings: number;
  id: string;
  name: string;
  type: string;
  /** Milliseconds from the start of the trace. */
  start: number;
  duration: number;
  failed: boolean;
  remark: string;
  tokens?: Tokens;
  /** Each value is a JSON text. */
  attributes: Json;
  events: Json[];
}

export interface Tokens {
  input: number;
  output: number;
}

export interface Trace {
  id: string;
  spans: Span[];
  duration: number;
  tokens?: Tokens;
}

export function readTrace(json: unknown): Trace {
  const whole = objectOf(decoded(json));
  const info = objectOf(whole.info);
  const raw = objectsOf(objectOf(whole.data).spans).sort((a, b) => startOf(a) - startOf(b));
  const spans = arrange(raw, raw.map(startOf).find(Boolean) ?? 0);
  return {
    id: stringOf(info.trace_id),
    spans,
    duration: spans.reduce((latest, span) => Math.max(latest, span.start + span.duration), 0),
    tokens: tokensOf(objectOf(info.trace_metadata)["mlflow.trace.tokenUsage"]),
  };
}

/** Depth first, without recursion. A span whose parent is missing, or is its own descendant, becomes a root. */
function arrange(raw: Json[], origin: number): Span[] {
  const ids = new Set(raw.map((one) => one.span_id));
  const hasParent = (one: Json) => Boolean(one.parent_span_id) && ids.has(one.parent_span_id);
  const children = new Map<unknown, Json[]>(raw.map((one) => [one.span_id, []]));
  for (const one of raw.filter(hasParent)) children.get(one.parent_span_id)?.push(one);

  const spans: Span[] = [];
  const placed = new Set<Json>();
  const counts = new Map<Span | undefined, number>();
  const roots = [...raw.filter((one) => !hasParent(one)), ...raw.filter(hasParent)];
  const waiting = roots.reverse().map((one): [Json, Span?] => [one]);
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const [one, parent] = next;
    if (placed.has(one)) continue;
    placed.add(one);
    const position = (counts.get(parent) ?? 0) + 1;
    counts.set(parent, position);
    const index = spans.length;
    const depth = parent ? parent.depth + 1 : 0;
    const span = { ...factsOf(one, origin), index, last: index, depth, parent, position, siblings: 0 };
    spans.push(span);
    for (const child of children.get(one.span_id)?.toReversed() ?? []) waiting.push([child, span]);
    children.delete(one.span_id);
  }
  for (const span of spans.toReversed()) {
    span.siblings = counts.get(span.parent) ?? 1;
    if (span.parent) span.parent.last = Math.max(span.parent.last, span.last);
  }
  return spans;
}

function factsOf(one: Json, origin: number) {
  const attributes = objectOf(one.attributes);
  const status = objectOf(one.status);
  const start = startOf(one) || origin;
  return {
    id: stringOf(one.span_id),
    name: stringOf(one.name, "(no name)"),
    type: stringOf(decoded(attributes["mlflow.spanType"]), "UNKNOWN"),
    start: (start - origin) / 1e6,
    duration: Math.max(0, Number(one.end_time_unix_nano) - start || 0) / 1e6,
    failed: stringOf(status.code).endsWith("ERROR"),
    remark: stringOf(status.message),
    tokens: tokensOf(attributes["mlflow.chat.tokenUsage"]),
    attributes,
    events: objectsOf(one.events),
  };
}

function startOf(one: Json): number {
  return Number(one.start_time_unix_nano) || 0;
}

function tokensOf(usage: unknown): Tokens | undefined {
  const counts = objectOf(decoded(usage));
  const [input, output] = [Number(counts.input_tokens) || 0, Number(counts.output_tokens) || 0];
  return input || output ? { input, output } : undefined;
}

/** The rows of the waterfall: all but those under a folded span. */
export function unfolded(spans: Span[], folded: ReadonlySet<number>): Span[] {
  let hiddenTo = -1;
  return spans.filter((span) => {
    if (span.index <= hiddenTo) return false;
    if (folded.has(span.index)) hiddenTo = span.last;
    return true;
  });
}

/** The matches and their ancestors, in order. */
export function withAncestors(spans: Span[], matches: Span[]): Span[] {
  const kept = new Set<Span>();
  for (const match of matches) {
    for (let span: Span | undefined = match; span && !kept.has(span); span = span.parent) kept.add(span);
  }
  return spans.filter((span) => kept.has(span));
}

/** Where a failure began: an exception marks every span that it passes through. */
export function causes(spans: Span[]): Span[] {
  const failed = spans.filter((span) => span.failed);
  return failed.filter((span, place) => (failed[place + 1]?.index ?? Infinity) > span.last);
}

/** In lower case. Attributes are decoded first, since their JSON may escape what is not ASCII. */
export function searchedText(span: Span): string {
  const values = Object.values(span.attributes).map((value) => JSON.stringify(decoded(value)));
  return [span.name, span.remark, ...values].join("\n").toLowerCase();
}
