/** A case as it was asked, and what it expects. */

import { Braces } from "lucide-react";
import type { ReactNode } from "react";
import { asText, type Json, objectOf, objectsOf, stringOf } from "../api/json";
import { Fold } from "../chat/Steps";
import { JsonView } from "../ui/Code";
import { inWords, textsOf } from "./parts";

export function Said({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div className="said">
      <span className="muted small-text">{label}</span>
      {children}
    </div>
  );
}

export function Words({ text }: { text: unknown }) {
  return (
    <p className="pre-wrap" dir="auto">
      {stringOf(text)}
    </p>
  );
}

export function Asked({ of }: { of: Json }) {
  const inputs = objectOf(of.request).custom_inputs;
  return (
    <>
      {objectsOf(of.history).map((message, place) => (
        <Said key={place} label={`Earlier: ${stringOf(message.role)}`}>
          <Words text={message.content} />
        </Said>
      ))}
      <Said label="Question">
        <Words text={of.question} />
      </Said>
      {inputs !== undefined && (
        <Said label="Custom inputs">
          <JsonView value={inputs} />
        </Said>
      )}
    </>
  );
}

export function Expected({ of }: { of: Json }) {
  const lists = {
    expected_response: textsOf(of.expected_response),
    expected_facts: textsOf(of.expected_facts),
    expected_documents: objectsOf(of.expected_retrieved_context).map((one) =>
      stringOf(one.doc_uri, one.content),
    ),
    expected_tools: objectsOf(of.expected_tools).map(
      (tool) => `${tool.name} ${asText(tool.arguments ?? "")}`,
    ),
    guidelines: textsOf(of.guidelines),
  };
  return Object.entries(lists)
    .filter(([, texts]) => texts.length > 0)
    .map(([name, texts]) => (
      <Said key={name} label={inWords(name)}>
        <Words text={texts.length > 1 ? texts.map((text) => `• ${text}`).join("\n") : texts[0]} />
      </Said>
    ));
}

export function Raw({ title, value }: { title: string; value: unknown }) {
  return Object.keys(value ?? {}).length === 0 ? null : (
    <Fold icon={Braces} title={title}>
      <JsonView value={value} />
    </Fold>
  );
}
