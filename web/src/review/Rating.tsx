import { useMutation, useQuery, useQueryClient } from "@tanstack/react-query";
import { Check, History, MessageSquareText, ThumbsDown, ThumbsUp, X } from "lucide-react";
import { useRef, useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { Fold } from "../chat/Steps";
import { Button, CopyButton } from "../ui/Button";
import { textIn } from "../ui/Dialog";
import { Checkbox, TextArea } from "../ui/Field";
import { ErrorNotice } from "../ui/States";
import { Time } from "../ui/Time";
import { Verdict } from "./Verdict";
import { useVisit } from "./visit";

type Stored = Schemas["ReviewedTurn"];
type Rating = Schemas["Rating"];
type Own = Schemas["OwnRatings"];

const LONGEST_TEXT = 20_000;
const GOOD_REASONS = ["Accurate", "Complete", "Clear", "Good sources"];
const BAD_REASONS = ["Incorrect", "Incomplete", "Not in the sources", "Off topic", "Hard to read", "Unsafe"];

/** What the reviewer has said about a turn, and a way to change it. Changes reach the server in order. */
function useOwn<Change>(turn: Stored, send: (change: Change) => Promise<Own>) {
  const visit = useVisit();
  const queries = useQueryClient();
  const queryKey = ["own", visit, turn.id];
  const params = { path: { turn_id: turn.id } };
  const { data: own } = useQuery({
    queryKey,
    queryFn: () =>
      unwrap(api.GET("/api/v1/review/turns/{turn_id}/rating", { params, headers: visit.headers })),
    initialData: turn.own,
    staleTime: Number.POSITIVE_INFINITY,
  });
  const change = useMutation({
    scope: { id: turn.id },
    mutationFn: send,
    onSuccess: (latest) => queries.setQueryData(queryKey, latest),
  });
  return { own, change };
}

export function AnswerRating({ turn, text }: { turn: Stored; text: string }) {
  const { headers } = useVisit();
  const params = { path: { turn_id: turn.id } };
  const { own, change } = useOwn(turn, (body: Rating) =>
    unwrap(api.PUT("/api/v1/review/turns/{turn_id}/rating", { params, headers, body })),
  );
  const [isOpen, setOpen] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  const rating = change.isPending ? change.variables : own.rating;
  const hasDetails = Boolean(rating.comment || rating.corrected_answer || rating.reasons?.length);

  function rate(value: Rating["value"]) {
    const isTakenBack = value === rating.value;
    // Reasons belong to one verdict. Words that someone wrote are never dropped.
    change.mutate({ ...rating, value: isTakenBack ? null : value, reasons: [] });
    if (value === "negative" && !isTakenBack) setOpen(true);
  }
  function close() {
    setOpen(false);
    opener.current?.focus();
  }
  return (
    <div className="rating stack tight">
      <div className="row">
        <Button
          small
          icon={ThumbsUp}
          aria-pressed={rating.value === "positive"}
          onClick={() => rate("positive")}
        >
          Good answer
        </Button>
        <Button
          small
          icon={ThumbsDown}
          className="against"
          aria-pressed={rating.value === "negative"}
          onClick={() => rate("negative")}
        >
          Bad answer
        </Button>
        <Button
          ref={opener}
          small
          variant="ghost"
          icon={MessageSquareText}
          aria-expanded={isOpen}
          onClick={() => setOpen(!isOpen)}
        >
          {hasDetails ? "Edit details" : "Add details"}
        </Button>
        {text && (
          <span className="wide-only">
            <CopyButton text={text} label="Copy answer" />
          </span>
        )}
        <span className="muted small-text" role="status">
          {change.isSuccess && "Saved"}
        </span>
      </div>
      <ErrorNotice error={change.error} />
      {isOpen && (
        <Details
          rating={rating}
          history={own.history}
          onSave={(details) => change.mutate(details, { onSuccess: close })}
          onClose={close}
        />
      )}
    </div>
  );
}

interface DetailsProps {
  rating: Rating;
  history: Own["history"];
  onSave: (rating: Rating) => void;
  onClose: () => void;
}

function Details({ rating, history, onSave, onClose }: DetailsProps) {
  const offered = rating.value === "positive" ? GOOD_REASONS : BAD_REASONS;
  return (
    <form
      className="rating-details stack"
      aria-label="Details of your rating"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        onSave({
          value: rating.value,
          reasons: form.getAll("reasons").map(String),
          comment: textIn(form, "comment"),
          corrected_answer: textIn(form, "corrected_answer"),
        });
      }}
    >
      <fieldset>
        <legend>{rating.value === "positive" ? "What was good?" : "What was wrong?"}</legend>
        <div className="chips">
          {[...new Set([...offered, ...(rating.reasons ?? [])])].map((reason) => (
            <Checkbox
              key={reason}
              label={reason}
              name="reasons"
              value={reason}
              defaultChecked={rating.reasons?.includes(reason)}
            />
          ))}
        </div>
      </fieldset>
      <TextArea
        label="Comment"
        name="comment"
        rows={2}
        dir="auto"
        maxLength={LONGEST_TEXT}
        defaultValue={rating.comment}
      />
      <TextArea
        label="Corrected answer"
        name="corrected_answer"
        rows={2}
        dir="auto"
        maxLength={LONGEST_TEXT}
        placeholder="What should the agent have said?"
        defaultValue={rating.corrected_answer}
      />
      {history.length > 1 && <Changes history={history} />}
      <div className="row end">
        <Button onClick={onClose}>Cancel</Button>
        <Button type="submit" variant="primary">
          Save
        </Button>
      </div>
    </form>
  );
}

function Changes({ history }: { history: Own["history"] }) {
  return (
    <Fold title="History" icon={History}>
      {history.toReversed().map((past, index) => (
        <p key={index} className="row small-text">
          <Verdict value={past.value} />
          <span className="grow truncate">
            {[...(past.reasons ?? []), past.comment, past.corrected_answer].filter(Boolean).join(" · ")}
          </span>
          <Time at={past.created_at} />
        </p>
      ))}
    </Fold>
  );
}

export function SourceRating({ turn, position }: { turn: Stored; position: number }) {
  const { headers } = useVisit();
  const params = { path: { turn_id: turn.id, position } };
  const { own, change } = useOwn(turn, (is_relevant: boolean | null) =>
    unwrap(
      api.PUT("/api/v1/review/turns/{turn_id}/sources/{position}", {
        params,
        headers,
        body: { is_relevant },
      }),
    ),
  );
  const marked = change.isPending ? change.variables : own.sources[position];
  const mark = (value: boolean) => change.mutate(value === marked ? null : value);
  return (
    <fieldset className="rating source-rating">
      <legend>Does this passage help to answer the question?</legend>
      <div className="row">
        <Button small icon={Check} aria-pressed={marked === true} onClick={() => mark(true)}>
          Relevant
        </Button>
        <Button
          small
          icon={X}
          className="against"
          aria-pressed={marked === false}
          onClick={() => mark(false)}
        >
          Not relevant
        </Button>
        <span className="muted small-text" role="status">
          {change.isSuccess && "Saved"}
        </span>
      </div>
      <ErrorNotice error={change.error} />
    </fieldset>
  );
}
