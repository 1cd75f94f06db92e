/** A span's inputs or outputs, drawn as what they are: messages, documents, or named values. */

import { Braces, Paperclip, Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import { asText, isObject, type Json, objectOf, stringOf } from "../api/json";
import { Markdown, SafeLink } from "../chat/Markdown";
import { Fold } from "../chat/Steps";
import { sourcesOf } from "../chat/sources";
import { Button } from "../ui/Button";
import { JsonView } from "../ui/Code";
import { formatNumber } from "../ui/format";
import { Badge } from "../ui/Layout";
import { decodedExactly } from "./exact";
import { chatIn, type Message } from "./messages";

const SHOWN_CHARS = 1500;
const SHOWN_ENTRIES = 30;

export function Content({ value, isRetrieved }: { value: unknown; isRetrieved?: boolean }) {
  if (isRetrieved && Array.isArray(value) && value.every(isObject)) return <Documents documents={value} />;
  const chat = chatIn(value);
  if (!chat) return <Fields value={value} />;
  const rest = Object.entries(chat.rest).filter(([, each]) => each != null);
  return (
    <>
      <Some entries={chat.messages} noun="messages">
        {(message, index) => <MessageView key={index} message={message} />}
      </Some>
      {rest.length > 0 && (
        <Fold icon={Braces} title={rest.map(([name]) => name).join(", ")}>
          <Fields value={Object.fromEntries(rest)} />
        </Fold>
      )}
    </>
  );
}

export function Fields({ value }: { value: unknown }) {
  if (typeof value === "string" && value) return <LongText text={value} />;
  const isNamed = isObject(value) && asText(value).startsWith("{\n");
  if (!isNamed) return <JsonView value={value === "" ? '""' : value} />;
  return (
    <Some entries={Object.entries(value)} noun="fields">
      {([name, each]) => {
        const text = asText(each);
        return (
          <dl key={name} className="span-field">
            <dt>{name}</dt>
            <dd>
              {typeof each !== "string" && text.includes("\n") ? (
                <JsonView value={each} />
              ) : (
                <LongText text={text} />
              )}
            </dd>
          </dl>
        );
      }}
    </Some>
  );
}

function MessageView({ message }: { message: Message }) {
  const result = message.role === "tool" ? decodedExactly(message.text) : message.text;
  return (
    <div className="span-entry" data-role={message.role}>
      <span className="span-role">{message.role}</span>
      {typeof result === "object" ? (
        <JsonView value={result} />
      ) : (
        message.text && <LongText text={message.text} isMarkdown={message.role === "assistant"} />
      )}
      {message.calls.map((call, index) => (
        <div key={index} className="stack tight">
          <span className="row">
            <Wrench aria-hidden /> <code className="grow">{call.name}</code>
          </span>
          <JsonView value={decodedExactly(call.input)} />
        </div>
      ))}
      {message.others.map((part, index) => (
        <Fold key={index} icon={Paperclip} title={stringOf(part.filename, part.type, "Part")}>
          <JsonView value={part} />
        </Fold>
      ))}
    </div>
  );
}

function Documents({ documents }: { documents: Json[] }) {
  if (documents.length === 0) return <p className="muted">No documents were found.</p>;
  return (
    <Some entries={sourcesOf({ status: "done", output: [] }, documents)} noun="documents">
      {(source, index) => {
        const document = objectOf(documents[index]);
        const metadata = objectOf(document.metadata);
        const score = [document.score, metadata.score, metadata.similarity_score].find(Number.isFinite);
        return (
          <div key={index} className="span-entry">
            <div className="row">
              <strong className="grow truncate">
                {source.number}. {source.title}
              </strong>
              {typeof score === "number" && <Badge>score {Number(score.toPrecision(3))}</Badge>}
            </div>
            {source.uri && source.uri !== source.title && (
              <p className="muted mono truncate">
                <SafeLink href={source.uri}>{source.uri}</SafeLink>
              </p>
            )}
            {source.text ? <LongText text={source.text} /> : <JsonView value={document} />}
          </div>
        );
      }}
    </Some>
  );
}

export function LongText({ text, isMarkdown }: { text: string; isMarkdown?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole || text.length <= SHOWN_CHARS ? text : `${text.slice(0, SHOWN_CHARS)}…`;
  return (
    <div className="stack tight">
      {isMarkdown ? (
        <Markdown text={shown} />
      ) : (
        <p className="pre-wrap" dir="auto">
          {shown}
        </p>
      )}
      {shown !== text && (
        <Button small className="show-rest" onClick={() => setWhole(true)}>
          Show all {formatNumber(text.length)} characters
        </Button>
      )}
    </div>
  );
}

interface SomeProps<T> {
  entries: T[];
  noun: string;
  children: (entry: T, index: number) => ReactNode;
}

function Some<T>({ entries, noun, children }: SomeProps<T>) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? entries : entries.slice(0, SHOWN_ENTRIES);
  return (
    <div className="stack tight">
      {shown.map(children)}
      {shown.length < entries.length && (
        <Button small className="show-rest" onClick={() => setWhole(true)}>
          Show all {formatNumber(entries.length)} {noun}
        </Button>
      )}
    </div>
  );
}
