import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight, CircleCheck, SearchX } from "lucide-react";
import { useState } from "react";
import { Link, Navigate, useNavigate, useParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import type { Json } from "../api/json";
import { userMessage } from "../chat/items";
import { Markdown } from "../chat/Markdown";
import { Question, Transcript } from "../chat/Transcript";
import { Button } from "../ui/Button";
import { Badge, useTitle } from "../ui/Layout";
import { refresh } from "../ui/mount";
import { Empty, ErrorNotice, ErrorState, Loaded, Loading } from "../ui/States";
import { AnswerForm, type Draft, draftOf } from "./AnswerForm";
import { Exchange, turnOf } from "./Exchange";
import { useKeys } from "./useKeys";
import { keepInvitation, kept, useAssignedQueues, useVisit } from "./visit";

type Queue = Schemas["AssignedQueue"];

export function QueuePage() {
  const visit = useVisit();
  const { name, headers } = visit;
  const { queueId = "" } = useParams();
  const queues = useAssignedQueues();
  const { secret = "", invitations } = kept(name);
  const invitation = invitations?.[queueId];
  const queue = queues.data?.find((one) => one.id === queueId);
  const joining = useQuery({
    queryKey: ["join", visit, queueId, invitation],
    enabled: Boolean(invitation),
    queryFn: async () => {
      const params = { path: { name, queue_id: queueId } };
      const body = { secret, invitation: invitation as string };
      await unwrap(
        api.POST("/api/v1/review/endpoints/{name}/queues/{queue_id}/join", { params, headers, body }),
      );
      await refresh("queues");
      // Used once, so that a reviewer whom the owner takes off the queue stays off.
      keepInvitation(name, queueId, undefined);
      return true;
    },
  });
  if (queue) return <Work key={queue.id} queue={queue} />;
  if (joining.error) return <ErrorState error={joining.error} />;
  if (joining.isLoading || queues.isFetching) return <Loading />;
  return (
    <Loaded query={queues}>
      {() => (
        <Empty title="This queue is not assigned to you" icon={SearchX}>
          It may have been deleted. Ask its owner for the queue's link.
        </Empty>
      )}
    </Loaded>
  );
}

function Work({ queue }: { queue: Queue }) {
  const { name } = useVisit();
  const { turnId } = useParams();
  const navigate = useNavigate();
  // Moving between turns keeps what was typed but not yet saved.
  const [drafts, setDrafts] = useState<Record<string, Draft>>({});
  useTitle(queue.name);
  const { items } = queue;
  const home = `/${name}/queues/${queue.id}`;
  const place = items.findIndex((item) => item.turn_id === turnId);
  const done = items.filter((item) => item.is_done).length;
  const move = (step: number) => {
    const item = place >= 0 && items[place + step];
    if (item) navigate(`${home}/${item.turn_id}`);
  };
  useKeys({ n: () => move(1), p: () => move(-1) });

  function goOn({ items: latest }: Queue) {
    const next = [...latest.slice(place + 1), ...latest.slice(0, place)].find((item) => !item.is_done);
    navigate(next ? `${home}/${next.turn_id}` : home);
  }
  const waiting = items.find((item) => !item.is_done);
  if (place < 0 && waiting) return <Navigate replace to={`${home}/${waiting.turn_id}`} />;
  return (
    <>
      <div className="queue-head">
        <h2 className="grow truncate">{queue.name}</h2>
        <span className="muted small-text nowrap" role="status">
          {done} of {items.length} done
        </span>
        <progress aria-label="Progress" value={done} max={items.length || 1} />
        {place >= 0 && (
          <div className="row">
            <Button
              small
              icon={ChevronLeft}
              label="Previous turn"
              disabled={place === 0}
              onClick={() => move(-1)}
            />
            <span className="small-text">Turn {place + 1}</span>
            <Button
              small
              icon={ChevronRight}
              label="Next turn"
              disabled={place === items.length - 1}
              onClick={() => move(1)}
            />
          </div>
        )}
      </div>
      {turnId && place >= 0 ? (
        <Item
          key={turnId}
          {...{ queue, turnId }}
          draft={drafts[turnId]}
          onEdit={(draft) => setDrafts({ ...drafts, [turnId]: draft })}
          onSaved={goOn}
        />
      ) : items[0] ? (
        <Empty title="All done. Thank you!" icon={CircleCheck}>
          You have reviewed every turn in this queue.
          <Link className="button" to={`${home}/${items[0].turn_id}`}>
            Look over your answers
          </Link>
        </Empty>
      ) : (
        <Empty title="This queue has no turns yet" />
      )}
    </>
  );
}

interface ItemProps {
  queue: Queue;
  turnId: string;
  draft?: Draft;
  onEdit: (draft: Draft) => void;
  onSaved: (queue: Queue) => void;
}

const ITEM = "/api/v1/review/endpoints/{name}/queues/{queue_id}/items/{turn_id}";

function Item({ queue, turnId, draft, onEdit, onSaved }: ItemProps) {
  const visit = useVisit();
  const queries = useQueryClient();
  const call = {
    params: { path: { name: visit.name, queue_id: queue.id, turn_id: turnId } },
    headers: visit.headers,
  };
  const queryKey = ["item", visit, queue.id, turnId];
  const item = useQuery({ queryKey, queryFn: () => unwrap(api.GET(ITEM, call)) });
  const save = useMutation({
    mutationFn: (answers: Json) => unwrap(api.PUT(ITEM, { ...call, body: { answers } })),
    onSuccess: (latest) => {
      queries.setQueryData<Queue[]>(["queues", visit], (all) =>
        all?.map((one) => (one.id === latest.id ? latest : one)),
      );
      queries.invalidateQueries({ queryKey, refetchType: "none" });
    },
  });
  return (
    <Loaded query={item}>
      {({ earlier, turn, answers }) => (
        <div className="queue-item">
          <Transcript turnCount={earlier.length} label="The turn to review">
            {earlier.length > 0 && (
              <section className="queue-earlier stack" aria-label="Earlier in the conversation">
                {earlier.map(({ role, text }, index) =>
                  role === "user" ? (
                    <Question key={index} input={[userMessage(text)]} />
                  ) : (
                    <Markdown key={index} text={text} />
                  ),
                )}
                <p className="queue-divider">The turn to review</p>
              </section>
            )}
            <Exchange turn={turnOf(turn)} stored={turn} />
          </Transcript>
          <div className="queue-questions stack">
            {queue.instructions && (
              <section className="review-instructions" aria-label="The queue's instructions">
                <Markdown text={queue.instructions} />
              </section>
            )}
            {Object.keys(answers).length > 0 && (
              <p>
                <Badge tone="good">You have answered this one</Badge>
              </p>
            )}
            <ErrorNotice error={save.error} />
            <AnswerForm
              questions={queue.questions}
              draft={draft ?? draftOf(answers)}
              isSaving={save.isPending}
              onEdit={onEdit}
              onSave={(given) => save.mutate(given, { onSuccess: onSaved })}
            />
          </div>
        </div>
      )}
    </Loaded>
  );
}
