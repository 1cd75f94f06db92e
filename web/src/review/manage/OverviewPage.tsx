import { useQuery } from "@tanstack/react-query";
import { ListChecks, Pencil, Plus, ThumbsUp } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "../../api/client";
import { asText, decoded, isObject } from "../../api/json";
import { Markdown } from "../../chat/Markdown";
import { Button } from "../../ui/Button";
import { FormDialog, textIn } from "../../ui/Dialog";
import { TextArea } from "../../ui/Field";
import { formatNumber, plural } from "../../ui/format";
import { Badge, Card } from "../../ui/Layout";
import { Empty, Loaded } from "../../ui/States";
import { Table } from "../../ui/Table";
import { Time } from "../../ui/Time";
import { ReviewerName } from "../ReviewerName";
import { Verdict } from "../Verdict";
import { LinkCard } from "./LinkCard";
import { changeReview, REFRESH_MS, useOverview, useQueues } from "./queries";

type Overview = Schemas["ReviewOverview"];

export function OverviewPage({ name }: { name: string }) {
  return (
    <Loaded query={useOverview(name)}>
      {(review) => (
        <>
          <LinkCard name={name} review={review} />
          <div className="grid">
            <Instructions name={name} review={review} />
            <Guests guests={review.guests} />
          </div>
          <Queues name={name} />
          <Ratings name={name} />
        </>
      )}
    </Loaded>
  );
}

function Instructions({ name, review }: { name: string; review: Overview }) {
  const [isEditing, setEditing] = useState(false);
  async function save(form: FormData) {
    const inputs = decoded(textIn(form, "custom_inputs") || "null");
    if (inputs !== null && !isObject(inputs)) throw new Error("The custom inputs must be a JSON object.");
    return changeReview(name, { instructions: textIn(form, "instructions"), custom_inputs: inputs });
  }
  return (
    <Card
      title="Instructions"
      description="What reviewers read first."
      actions={
        <Button icon={Pencil} aria-label="Edit instructions" onClick={() => setEditing(true)}>
          Edit
        </Button>
      }
    >
      {review.instructions ? (
        <Markdown text={review.instructions} />
      ) : (
        <p className="muted">None yet. Say what the agent is for, and what to try.</p>
      )}
      {isEditing && (
        <FormDialog
          wide
          title="Edit instructions"
          action="Save"
          onSubmit={save}
          onClose={() => setEditing(false)}
        >
          <TextArea
            label="Instructions"
            name="instructions"
            rows={9}
            hint="Markdown."
            defaultValue={review.instructions}
          />
          <TextArea
            label="Custom inputs"
            name="custom_inputs"
            className="mono"
            hint="Optional JSON that the agent gets with every reviewer's message."
            defaultValue={review.custom_inputs ? asText(review.custom_inputs) : ""}
          />
        </FormDialog>
      )}
    </Card>
  );
}

function Guests({ guests }: { guests: Overview["guests"] }) {
  return (
    <Card title="Guests" description="Those who came by the present link.">
      {guests.length === 0 ? (
        <p className="muted">No one has given their name yet.</p>
      ) : (
        <ul className="review-people" aria-label="Guests" tabIndex={0}>
          {guests.map((guest) => (
            <li key={guest.name}>
              <ReviewerName name={guest.name} />
              <span className="muted">
                <Time at={guest.created_at} />
              </span>
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}

function Queues({ name }: { name: string }) {
  const home = `/endpoints/${name}/review/queues`;
  return (
    <Card
      flush
      title="Queues"
      description="Logged turns for experts to judge, with your questions."
      actions={
        <Link className="button primary" to={`${home}/new`}>
          <Plus aria-hidden /> New queue
        </Link>
      }
    >
      <Loaded query={useQueues(name)}>
        {(queues) => (
          <Table
            label="Queues"
            rows={queues}
            rowKey={(queue) => queue.id}
            empty={<Empty title="No queues yet" icon={ListChecks} />}
            columns={[
              {
                header: "Name",
                cell: (queue) => (
                  <Link className="row-link" to={`${home}/${queue.id}`}>
                    {queue.name}
                  </Link>
                ),
              },
              {
                header: "Reviewed",
                cell: ({ reviewed, turns }) => (
                  <span className="row">
                    <progress aria-hidden value={reviewed} max={turns || 1} />
                    {formatNumber(reviewed)} of {plural(turns, "turn")}
                  </span>
                ),
              },
              { header: "Reviewers", optional: true, cell: (queue) => queue.assignees.length },
              { header: "Made", optional: true, cell: (queue) => <Time at={queue.created_at} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Ratings({ name }: { name: string }) {
  const query = useQuery({
    queryKey: ["review", name, "ratings"],
    queryFn: () => unwrap(api.GET("/api/v1/endpoints/{name}/review/ratings", { params: { path: { name } } })),
    refetchInterval: REFRESH_MS,
  });
  const totals = query.data;
  return (
    <Card
      flush
      title="Latest ratings"
      description={
        totals && `${formatNumber(totals.positive)} good and ${formatNumber(totals.negative)} bad in all.`
      }
    >
      <Loaded query={query}>
        {({ latest }) =>
          latest.length === 0 ? (
            <Empty title="No ratings yet" icon={ThumbsUp}>
              Send the link to a few people. What they say appears here.
            </Empty>
          ) : (
            <ul className="review-ratings" aria-label="Latest ratings">
              {latest.map((rating, index) => (
                <Said key={index} name={name} rating={rating} />
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

function Said({ name, rating }: { name: string; rating: Schemas["RecentRating"] }) {
  return (
    <li className="stack tight">
      <div className="row">
        <Verdict value={rating.rating} />
        <Link className="review-asked truncate" to={`/endpoints/${name}/turns/${rating.turn_id}`}>
          {rating.question || rating.turn_id}
        </Link>
        <span className="row muted small-text">
          <ReviewerName name={rating.source_id} />
          {rating.source_label && <bdi>for {rating.source_label}</bdi>}
          <Time at={rating.created_at} />
        </span>
      </div>
      {rating.reasons.length > 0 && (
        <div className="row">
          {rating.reasons.map((reason, index) => (
            <Badge key={index}>{reason}</Badge>
          ))}
        </div>
      )}
      {rating.comment && <p className="review-words">{rating.comment}</p>}
      {rating.corrected_answer && (
        <p className="review-words">
          <span className="muted">Corrected answer:</span> {rating.corrected_answer}
        </p>
      )}
    </li>
  );
}
