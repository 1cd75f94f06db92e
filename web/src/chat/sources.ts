/** The passages behind an answer, from whichever place the agent put them. */

import { decoded, type Json, objectOf, objectsOf, stringOf } from "../api/json";
import type { Answer } from "./stream";

export interface Source {
  /** The number that the answer cites it by. */
  number: number;
  title: string;
  uri: string;
  text: string;
}

/** `documents` are a retriever's; without them, the last one's in the answer's own trace are used. */
export function sourcesOf(answer: Answer, documents?: unknown[]): Source[] {
  const annotations = answer.output
    .flatMap((item) => objectsOf(item.content))
    .flatMap((part) => objectsOf(part.annotations));
  const distinct = [...new Map(annotations.map((one) => [JSON.stringify(sourceOf(one, 0)), one])).values()];
  const places = [answer.customOutputs?.citations, distinct, documents ?? retrieved(answer.trace)];
  const found: unknown[] = places.filter(Array.isArray).find((place) => place.length) ?? [];
  return found.map((entry, index) =>
    sourceOf(typeof entry === "string" ? { uri: entry } : objectOf(entry), index + 1),
  );
}

function retrieved(trace: Json | undefined): Json[] {
  const last = objectsOf(objectOf(trace?.data).spans)
    .filter((span) => decoded(objectOf(span.attributes)["mlflow.spanType"]) === "RETRIEVER")
    .sort((one, other) => Number(one.end_time_unix_nano) - Number(other.end_time_unix_nano))
    .at(-1);
  return objectsOf(decoded(objectOf(last?.attributes)["mlflow.spanOutputs"]));
}

function sourceOf(entry: Json, number: number): Source {
  const metadata = objectOf(entry.metadata);
  const chunk = objectOf(decoded(metadata.chunk_metadata));
  const uri = stringOf(
    entry.document_uri,
    entry.doc_uri,
    metadata.doc_uri,
    entry.url,
    entry.uri,
    entry.source,
    metadata.source,
    entry.filename,
    entry.file_id,
  );
  return {
    number,
    uri,
    title: stringOf(
      entry.title,
      metadata.title,
      metadata.heading,
      chunk.heading,
      uri.split("/").at(-1),
      uri,
      `Source ${number}`,
    ),
    text: stringOf(
      entry.chunk_text,
      entry.page_content,
      entry.content,
      entry.text,
      entry.quote,
      entry.snippet,
    ),
  };
}
