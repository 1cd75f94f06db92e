import { useQuery } from "@tanstack/react-query";
import { MessagesSquare, RotateCcw } from "lucide-react";
import { useEffectEvent, useLayoutEffect } from "react";
import { useNavigate, useParams } from "react-router";
import { api, hasStatus, type Schemas, unwrap } from "../api/client";
import { Composer } from "../chat/Composer";
import { answerText } from "../chat/items";
import { Markdown } from "../chat/Markdown";
import { Transcript } from "../chat/Transcript";
import { type Turn, useConversation } from "../chat/useConversation";
import { Button } from "../ui/Button";
import { useTitle } from "../ui/Layout";
import { refresh } from "../ui/mount";
import { Empty, ErrorState, Loading } from "../ui/States";
import { Exchange, turnOf } from "./Exchange";
import { AnswerRating } from "./Rating";
import { useHome, useVisit } from "./visit";

/** The server holds the conversation. A turn lives in this page only until it can be read back from there. */
export function ChatPage() {
  const visit = useVisit();
  const { name, headers } = visit;
  const { conversationId } = useParams();
  const navigate = useNavigate();
  useTitle(`Review ${name}`);
  const chat = useConversation({
    url: `/api/v1/review/endpoints/${name}/chat`,
    headers,
    onFinish: () => {
      for (const key of ["conversation", "home"]) refresh(key);
    },
  });
  const conversation = useQuery({
    queryKey: ["conversation", visit, conversationId],
    queryFn: () =>
      unwrap(
        api.GET("/api/v1/review/endpoints/{name}/conversations/{conversation_id}", {
          params: { path: { name, conversation_id: conversationId as string } },
          headers,
        }),
      ),
    enabled: conversationId !== undefined,
    // A stopped turn is stored a moment after the page has hung up.
    refetchInterval: chat.turns.at(-1)?.status === "stopped" && 1000,
  });
  const stored = conversation.data ?? [];
  const live = chat.turns.filter((turn) => !isAmong(stored, turn));
  const isCaughtUp = !chat.isBusy && chat.turns.length > 0 && !live.includes(chat.turns.at(-1) as Turn);

  // Both end a running turn, so they must not wait until after the next message has been sent.
  const open = useEffectEvent((id?: string) => id !== chat.id && chat.reset([], id));
  useLayoutEffect(() => void open(conversationId), [conversationId]);
  const forgetLive = useEffectEvent(() => chat.reset([], chat.id));
  useLayoutEffect(() => void (isCaughtUp && forgetLive()), [isCaughtUp]);

  const turns = [...stored.map(turnOf), ...live];
  const hasFailed = turns.at(-1)?.status === "failed";
  return (
    <>
      <Transcript turnCount={turns.length}>
        {turns.length === 0 && (conversation.isLoading ? <Loading /> : !conversation.error && <Greeting />)}
        {conversation.error && !hasStatus(conversation.error, 401) && (
          <ErrorState error={conversation.error} retry={conversation.refetch} />
        )}
        {turns.map((turn, index) => (
          <Exchange
            key={`${conversationId ?? chat.id}/${index}`}
            turn={turn}
            stored={stored[index]}
            actions={stored[index] && <AnswerRating turn={stored[index]} text={answerText(turn.output)} />}
          />
        ))}
        {hasFailed && (
          <div>
            <Button
              icon={RotateCcw}
              onClick={() => (live.length ? chat.retry() : chat.send(turns.at(-1)?.input ?? []))}
            >
              Ask again
            </Button>
          </div>
        )}
      </Transcript>
      <Composer
        isBusy={chat.isBusy}
        onStop={chat.stop}
        onSend={(input) => {
          if (!conversationId) navigate(`/${name}/conversations/${chat.id}`, { replace: true });
          chat.send(input);
        }}
      />
    </>
  );
}

function isAmong(stored: Schemas["ReviewedTurn"][], turn: Turn): boolean {
  if (turn.id) return stored.some((one) => one.id === turn.id);
  // Stopped before the server had named it.
  const last = stored.at(-1);
  return turn.status === "stopped" && last?.question === answerText(turn.input);
}

function Greeting() {
  const instructions = useHome().data?.instructions;
  return (
    <Empty title="Ask the agent something" icon={MessagesSquare}>
      <p>Then rate each answer, and open its sources to check them.</p>
      {instructions && (
        <section className="review-instructions" aria-label="Instructions">
          <Markdown text={instructions} />
        </section>
      )}
    </Empty>
  );
}
