import { lazy, type ReactNode, useMemo, useState } from "react";
import { isObject } from "../api/json";
import { Dialog } from "../ui/Dialog";
import { Boundary, Notice } from "../ui/States";
import { type Item, isMessage, textOf } from "./items";
import { CitationContext, Markdown, SafeLink } from "./Markdown";
import { Approval, Step } from "./Steps";
import { type Source, sourcesOf } from "./sources";
import type { Answer } from "./stream";

const Visualization = lazy(async () => ({ default: (await import("./Visualization")).Visualization }));

interface AnswerProps {
  answer: Answer;
  /** A retriever's documents: the sources, if the answer names none itself. */
  documents?: unknown[];
  /** Shown under an answer that has ended. */
  actions?: ReactNode;
  /** Shown under an opened passage. */
  sourceActions?: (source: Source) => ReactNode;
  /** Gets the items to send once every tool call that waits has been approved or refused. */
  onDecide?: (decisions: Item[]) => void;
  /** The next turn's input, which holds the decisions that were sent. */
  decided?: Item[];
}

export function AnswerView({ answer, documents, actions, sourceActions, onDecide, decided }: AnswerProps) {
  const [opened, setOpened] = useState<Source>();
  const isStreaming = answer.status === "streaming";
  const sources = useMemo(() => sourcesOf(answer, documents), [answer, documents]);
  const cite = (number: number) => {
    const source = sources[number - 1];
    if (!source) return `[${number}]`;
    return (
      <button
        type="button"
        className="citation"
        aria-label={`Source ${number}`}
        title={source.title}
        onClick={() => setOpened(source)}
      >
        {number}
      </button>
    );
  };
  return (
    <article className="answer" aria-label="Answer" aria-busy={isStreaming}>
      <CitationContext value={cite}>
        <Output
          output={answer.output}
          decided={decided}
          onDecide={answer.status === "done" ? onDecide : undefined}
        />
      </CitationContext>
      {isStreaming && <span className="working" role="img" aria-label="The agent is answering" />}
      {answer.status === "done" && isObject(answer.customOutputs?.visualization_hints) && (
        <Boundary fallback={<Notice tone="warn">The chart could not be drawn.</Notice>}>
          <Visualization answer={answer} />
        </Boundary>
      )}
      <Ending answer={answer} />
      {sources.length > 0 && (
        <ul className="sources" aria-label="Sources">
          {sources.map((source) => (
            <li key={source.number}>
              <button type="button" onClick={() => setOpened(source)}>
                <span className="citation">{source.number}</span>{" "}
                <span className="truncate">{source.title}</span>
              </button>
            </li>
          ))}
        </ul>
      )}
      {!isStreaming && actions && <div className="answer-actions">{actions}</div>}
      {opened && (
        <Dialog wide title={opened.title} onClose={() => setOpened(undefined)}>
          <p className="muted mono">
            <SafeLink href={opened.uri}>{opened.uri}</SafeLink>
          </p>
          <blockquote className="passage">
            <Markdown text={opened.text || "The agent gave no passage for this source."} />
          </blockquote>
          {sourceActions?.(opened)}
        </Dialog>
      )}
    </article>
  );
}

function Output({
  output,
  decided,
  onDecide,
}: { output: Item[] } & Pick<AnswerProps, "decided" | "onDecide">) {
  const [unsent, setUnsent] = useState<Item[]>([]);
  function decide(request: Item, approve: boolean) {
    const decisions = [
      ...unsent,
      { type: "mcp_approval_response", approval_request_id: request.id, approve },
    ];
    const isLast = decisions.length === output.filter((item) => item.type === "mcp_approval_request").length;
    setUnsent(isLast ? [] : decisions);
    if (isLast) onDecide?.(decisions);
  }
  return output.map((item, index) => {
    if (isMessage(item)) return <Markdown key={index} text={textOf(item)} />;
    if (item.type !== "mcp_approval_request") return <Step key={index} item={item} output={output} />;
    const decision = (decided ?? unsent).find((one) => one.approval_request_id === item.id);
    return (
      <Approval
        key={index}
        item={item}
        decision={decision && decision.approve === true}
        onDecide={onDecide && ((approve) => decide(item, approve))}
      />
    );
  });
}

function Ending({ answer }: { answer: Answer }) {
  if (answer.status === "failed") return <Notice tone="bad">{answer.error ?? "The agent failed."}</Notice>;
  if (answer.status === "stopped") return <p className="muted small-text">Stopped.</p>;
  if (answer.cutShort) return <Notice tone="warn">The answer was cut short ({answer.cutShort}).</Notice>;
  if (answer.status === "done" && !answer.output.length)
    return <p className="muted">The agent gave no text.</p>;
  return null;
}
