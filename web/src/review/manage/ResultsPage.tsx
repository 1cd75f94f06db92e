import { useQuery } from "@tanstack/react-query";
import { Plus, SearchX, Trash2, Users } from "lucide-react";
import { useState } from "react";
import { Link, useNavigate, useParams } from "react-router";
import { api, type Schemas, unwrap } from "../../api/client";
import { Button } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { formatNumber, formatPercent, plural } from "../../ui/format";
import { Card } from "../../ui/Layout";
import { Empty, Loaded, Notice } from "../../ui/States";
import { answerLabel, choicesOf } from "../questions";
import { ReviewerName } from "../ReviewerName";
import { AssigneeFields, assigneesIn } from "./Assignees";
import { SharedLink } from "./LinkCard";
import { REFRESH_MS, useQueues } from "./queries";
import { TurnAnswers } from "./TurnAnswers";
import { TurnPicker } from "./TurnPicker";

const QUEUE = "/api/v1/endpoints/{name}/review/queues/{queue_id}";

interface QueueProps {
  name: string;
  queue: Schemas["ManagedQueue"];
}

export function ResultsPage({ name }: { name: string }) {
  const { queueId } = useParams();
  return (
    <Loaded query={useQueues(name)}>
      {(queues) => {
        const queue = queues.find((one) => one.id === queueId);
        return queue ? (
          <>
            <Heading name={name} queue={queue} />
            <Results name={name} queue={queue} />
          </>
        ) : (
          <Empty title="There is no such queue" icon={SearchX}>
            <Link to={`/endpoints/${name}/review`}>See the queues</Link>
          </Empty>
        );
      }}
    </Loaded>
  );
}

function Heading({ name, queue }: QueueProps) {
  const navigate = useNavigate();
  const [dialog, setDialog] = useState<"turns" | "reviewers" | "delete">();
  const [picked, setPicked] = useState<string[]>([]);
  const params = { path: { name, queue_id: queue.id } };
  const onClose = () => setDialog(undefined);
  return (
    <Card
      title={queue.name}
      description={`${formatNumber(queue.reviewed)} of ${plural(queue.turns, "turn")} reviewed`}
      actions={
        <>
          <Button icon={Plus} onClick={() => setDialog("turns")}>
            Add turns
          </Button>
          <Button icon={Users} onClick={() => setDialog("reviewers")}>
            Assign
          </Button>
          <Button icon={Trash2} onClick={() => setDialog("delete")}>
            Delete
          </Button>
        </>
      }
    >
      {queue.url ? (
        <>
          <SharedLink url={queue.url} label="Queue link" />
          <p className="muted small-text">
            Whoever opens this link is assigned the queue, and can read its turns.
          </p>
        </>
      ) : (
        <Notice tone="warn">
          The review link is revoked, so only users who sign in can work on this queue.
        </Notice>
      )}
      {dialog === "turns" && (
        <FormDialog
          wide
          title="Add turns"
          action="Add"
          onClose={onClose}
          onSubmit={() => unwrap(api.POST(`${QUEUE}/items`, { params, body: { turn_ids: picked } }))}
          onDone={() => setPicked([])}
        >
          <TurnPicker name={name} picked={picked} onChange={setPicked} />
        </FormDialog>
      )}
      {dialog === "reviewers" && (
        <FormDialog
          title="Assign reviewers"
          action="Save"
          onClose={onClose}
          onSubmit={(form) =>
            unwrap(api.PUT(`${QUEUE}/assignees`, { params, body: { assignees: assigneesIn(form) } }))
          }
        >
          <AssigneeFields name={name} assigned={queue.assignees} />
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog
          danger
          title="Delete this queue?"
          action="Delete the queue"
          onClose={onClose}
          onSubmit={() => unwrap(api.DELETE(QUEUE, { params }))}
          onDone={() => navigate(`/endpoints/${name}/review`)}
        >
          <p>The answers stay on their turns and in the assessment logs.</p>
        </FormDialog>
      )}
    </Card>
  );
}

function Results({ name, queue }: QueueProps) {
  const query = useQuery({
    queryKey: ["review", name, "results", queue.id],
    queryFn: () => unwrap(api.GET(`${QUEUE}/results`, { params: { path: { name, queue_id: queue.id } } })),
    refetchInterval: REFRESH_MS,
  });
  return (
    <Loaded query={query}>
      {({ questions, progress, items }) => (
        <>
          <div className="grid review-tallies">
            {questions
              .filter(({ question }) => question.kind !== "text" && question.kind !== "facts")
              .map((result) => (
                <Tally key={result.question.name} result={result} />
              ))}
            <Card title="Reviewers">
              {Object.keys(progress).length === 0 && <p className="muted">No one has this queue yet.</p>}
              <ul className="review-people" aria-label="Progress of reviewers" tabIndex={0}>
                {Object.entries(progress).map(([reviewer, done]) => (
                  <li key={reviewer}>
                    <ReviewerName name={reviewer} />
                    <span className="muted nowrap">
                      {formatNumber(done)} of {formatNumber(items.length)}
                    </span>
                  </li>
                ))}
              </ul>
            </Card>
          </div>
          <TurnAnswers name={name} queue={queue} items={items} />
        </>
      )}
    </Loaded>
  );
}

function Tally({ result }: { result: Schemas["QuestionResult"] }) {
  const { question, answers, mean, agreement, alpha } = result;
  const counts = new Map(Object.entries(result.counts));
  const values = new Set([...(choicesOf(question) ?? []), ...counts.keys()]);
  return (
    <Card
      title={question.title}
      description={`${plural(answers, "answer")}${mean === null ? "" : `, mean ${formatNumber(mean)}`}`}
    >
      <dl className="review-tally" tabIndex={0}>
        {[...values].map((value) => (
          <div key={value}>
            <dt className="truncate">{answerLabel(question, value)}</dt>
            <dd>
              <progress aria-hidden value={counts.get(value) ?? 0} max={answers || 1} />
              <span>{formatNumber(counts.get(value) ?? 0)}</span>
            </dd>
          </div>
        ))}
      </dl>
      <p className="muted small-text">
        {agreement === null ? (
          "Agreement shows once two reviewers have answered the same turn."
        ) : (
          <>
            <strong>{formatPercent(agreement)} agreement</strong> between pairs of reviewers.
            {alpha !== null &&
              ` Krippendorff's alpha is ${formatNumber(alpha)} (1 is full agreement, 0 is chance).`}
          </>
        )}
      </p>
    </Card>
  );
}
