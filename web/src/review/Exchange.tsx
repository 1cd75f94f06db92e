import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { AnswerView } from "../chat/AnswerView";
import { userMessage } from "../chat/items";
import { Question } from "../chat/Transcript";
import type { Turn } from "../chat/useConversation";
import { SourceRating } from "./Rating";

/** The sources are the server's, so that a mark on the second one means the same to both. */
export function turnOf({ id, question, output, status, sources, charted }: Schemas["ReviewedTurn"]): Turn {
  return {
    id,
    status,
    output,
    input: [userMessage(question)],
    customOutputs: { ...charted, citations: sources },
    error: "The agent could not finish this answer.",
  };
}

interface ExchangeProps {
  turn: Turn;
  stored?: Schemas["ReviewedTurn"];
  actions?: ReactNode;
}

export function Exchange({ turn, stored, actions }: ExchangeProps) {
  return (
    <>
      <Question input={turn.input} />
      <AnswerView
        answer={turn}
        actions={actions}
        sourceActions={(source) => stored && <SourceRating turn={stored} position={source.number - 1} />}
      />
    </>
  );
}
