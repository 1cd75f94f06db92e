/** One conversation with one endpoint or version. A comparison has two. */

import { CodeXml, ExternalLink, ListTree, MessagesSquare, RotateCcw } from "lucide-react";
import { Fragment, useState } from "react";
import { Link } from "react-router";
import { stringOf } from "../api/json";
import { AnswerView } from "../chat/AnswerView";
import { answerText } from "../chat/items";
import { Question, Transcript } from "../chat/Transcript";
import type { Conversation, Turn } from "../chat/useConversation";
import { CallCode } from "../endpoints/CallCode";
import { canManage, exampleOf, invocationsPath } from "../endpoints/queries";
import { Button, CopyButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { formatDuration, plural } from "../ui/format";
import { Empty } from "../ui/States";
import { type PickerProps, type Target, TargetPicker } from "./TargetPicker";

interface LaneProps extends PickerProps {
  label: string;
  conversation: Conversation;
  /** False while the settings cannot be read. */
  canSend: boolean;
  traced?: Turn;
  onTrace: (index: number) => void;
  onAsk: (question: string) => void;
}

export function Lane({
  label,
  target,
  endpoints,
  conversation,
  canSend,
  traced,
  onTarget,
  onTrace,
  onAsk,
}: LaneProps) {
  const { endpoint, version } = target;
  const { turns } = conversation;
  const suggestion = stringOf(exampleOf(endpoint)?.input);
  return (
    <section className="lane" aria-label={label}>
      <TargetPicker {...{ target, endpoints, onTarget }} />
      <Transcript turnCount={turns.length}>
        {!turns.length && (
          <Empty title={`Chat with ${endpoint.name} ${version}`} icon={MessagesSquare}>
            <p>
              {endpoint.is_ready
                ? "Each turn is a real call, logged with its trace."
                : "This endpoint is not ready yet."}
            </p>
            {suggestion && (
              <Button disabled={!canSend} onClick={() => onAsk(suggestion)}>
                <span className="truncate">{suggestion}</span>
              </Button>
            )}
          </Empty>
        )}
        {turns.map((turn, index) => {
          const isOpen = index === turns.length - 1 && canSend;
          // An agent may act on a decision, so it is not offered again.
          const canRepeat = isOpen && turn.input.every((item) => item.type === "message");
          return (
            <Fragment key={index}>
              <Question input={turn.input} />
              <AnswerView
                answer={turn}
                decided={turns[index + 1]?.input}
                onDecide={isOpen ? conversation.send : undefined}
                actions={
                  <Actions
                    target={target}
                    turn={turn}
                    isTraced={turn === traced}
                    onTrace={() => onTrace(index)}
                    onRetry={canRepeat ? conversation.retry : undefined}
                  />
                }
              />
            </Fragment>
          );
        })}
      </Transcript>
    </section>
  );
}

interface ActionsProps {
  target: Target;
  turn: Turn;
  isTraced: boolean;
  onTrace: () => void;
  onRetry?: () => void;
}

function Actions({ target: { endpoint, version }, turn, isTraced, onTrace, onRetry }: ActionsProps) {
  const [showsCode, setShowsCode] = useState(false);
  const { databricks_options: _, ...body } = turn.request ?? {};
  const tokens = Number(turn.usage?.total_tokens);
  const figures = [turn.version, formatDuration(turn.durationMs), tokens > 0 && plural(tokens, "token")];
  return (
    <>
      <Button
        variant="ghost"
        small
        icon={ListTree}
        label="Show this trace"
        aria-pressed={isTraced}
        onClick={onTrace}
      />
      <CopyButton text={answerText(turn.output)} label="Copy the answer" />
      <Button
        variant="ghost"
        small
        icon={CodeXml}
        label="Copy as curl or Python"
        onClick={() => setShowsCode(true)}
      />
      {onRetry && <Button variant="ghost" small icon={RotateCcw} label="Ask again" onClick={onRetry} />}
      {turn.id && canManage(endpoint) && (
        <Link
          className="button ghost small icon-only"
          target="_blank"
          to={`/endpoints/${endpoint.name}/turns/${turn.id}`}
          aria-label="Open the logged turn"
          title="Open the logged turn"
        >
          <ExternalLink aria-hidden />
        </Link>
      )}
      <span
        className="muted small-text figures"
        title={`First output after ${formatDuration(turn.firstTokenMs)}`}
      >
        {figures.filter(Boolean).join(" · ")}
      </span>
      {showsCode && (
        <Dialog wide title="This call as code" onClose={() => setShowsCode(false)}>
          <CallCode path={invocationsPath(endpoint.name, version)} body={body} />
          <p className="muted small-text">
            Set <code>ROADSTEAD_TOKEN</code> to one of your{" "}
            <Link to="/access/tokens" target="_blank">
              tokens
            </Link>
            .
          </p>
        </Dialog>
      )}
    </>
  );
}
