import { useEffect, useRef, useState } from "react";
import { ApiError, messageOf, refusalOf } from "../api/client";
import type { Json } from "../api/json";
import { answerText, type Item, userMessage } from "./items";
import { type Answer, readEvents, withEvent } from "./stream";

export interface Turn extends Answer {
  /** What this turn added to the conversation: a question, or decisions on tool calls. */
  input: Item[];
  /** The body that was posted. */
  request?: Json;
  version?: string;
  firstTokenMs?: number;
  durationMs?: number;
}

export interface ConversationOptions {
  /** A route that takes a Responses request and streams Responses events. */
  url: string;
  headers?: Record<string, string>;
  /** More fields for each request, such as `custom_inputs`. */
  body?: Json;
  onFinish?: (turn: Turn) => void;
}

export type Conversation = ReturnType<typeof useConversation>;

export function useConversation(options: ConversationOptions) {
  const [id, setId] = useState(newConversationId);
  const [turns, setTurns] = useState<Turn[]>([]);
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);

  function abandon() {
    running.current?.abort();
    running.current = null;
  }

  async function run(earlier: Turn[], input: Item[]) {
    if (running.current) return;
    const controller = new AbortController();
    running.current = controller;
    const body = {
      ...options.body,
      input: [...historyOf(earlier), ...input],
      context: { conversation_id: id },
    };
    const turn = await streamTurn(options, body, input, controller.signal, (latest) => {
      if (running.current === controller) setTurns([...earlier, latest]);
    });
    if (running.current !== controller) return;
    running.current = null;
    setTurns([...earlier, turn]);
    options.onFinish?.(turn);
  }

  return {
    id,
    turns,
    isBusy: turns.at(-1)?.status === "streaming",
    send: (input: string | Item[]) => run(turns, typeof input === "string" ? [userMessage(input)] : input),
    /** Asks the last question again, in place of its answer. */
    retry: () => run(turns.slice(0, -1), turns.at(-1)?.input ?? []),
    stop: () => running.current?.abort(),
    /** Starts a new conversation, or reopens an earlier one. */
    reset(earlier: Turn[] = [], earlierId = newConversationId()) {
      abandon();
      setTurns(earlier);
      setId(earlierId);
    },
  };
}

/** An unfinished turn leaves only its text, because a tool call without a result is refused by most models. */
export function historyOf(turns: Turn[]): Item[] {
  return turns.flatMap((turn) => {
    if (turn.status === "done") return [...turn.input, ...turn.output];
    if (turn.status === "failed") return [];
    const content = answerText(turn.output);
    return content ? [...turn.input, { type: "message", role: "assistant", content }] : turn.input;
  });
}

async function streamTurn(
  { url, headers }: ConversationOptions,
  body: Json,
  input: Item[],
  signal: AbortSignal,
  show: (turn: Turn) => void,
): Promise<Turn> {
  const started = performance.now();
  let turn: Turn = { input, request: body, output: [], status: "streaming" };
  let error = "The connection ended before the answer did.";
  show(turn);
  try {
    const response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: JSON.stringify({ ...body, stream: true }),
      signal,
    });
    turn = { ...turn, version: response.headers.get("served-model-name") ?? undefined };
    // Only a turn that reached the agent is sure to have a row under the request's id.
    if ([200, 424, 504].includes(response.status))
      turn.id = response.headers.get("x-request-id") ?? undefined;
    if (!response.ok) throw await refusalOf(response);
    for await (const events of readEvents(response)) {
      turn = events.reduce(withEvent, turn);
      if (turn.output.length && !turn.firstTokenMs)
        turn = { ...turn, firstTokenMs: performance.now() - started };
      show({ ...turn, status: "streaming" });
    }
  } catch (cause) {
    if (cause instanceof ApiError) error = messageOf(cause);
  }
  if (turn.status === "streaming") {
    turn = signal.aborted ? { ...turn, status: "stopped" } : { ...turn, status: "failed", error };
  }
  return { ...turn, durationMs: performance.now() - started };
}

function newConversationId(): string {
  // `randomUUID` exists only on HTTPS and loopback.
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");
}
