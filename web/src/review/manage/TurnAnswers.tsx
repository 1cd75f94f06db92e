import { Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, type Schemas, unwrap } from "../../api/client";
import { Button } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { Badge, Card } from "../../ui/Layout";
import { Empty } from "../../ui/States";
import { Segmented } from "../../ui/Tabs";
import { answerLabel, type Question } from "../questions";
import { ReviewerName } from "../ReviewerName";

const PAGE = 50;
const VIEWS = { all: "All", disputed: "Disputed", waiting: "Not reviewed" };

type Item = Schemas["ItemResult"];

interface TurnAnswersProps {
  name: string;
  queue: Schemas["ManagedQueue"];
  items: Item[];
}

export function TurnAnswers({ name, queue, items }: TurnAnswersProps) {
  const [view, setView] = useState<keyof typeof VIEWS>("all");
  const [most, setMost] = useState(PAGE);
  const [removed, setRemoved] = useState<string>();
  const isWaiting = (item: Item) => Object.keys(item.answers).length === 0;
  const matching = items.filter(
    (item) => view === "all" || (view === "disputed" ? item.is_disputed : isWaiting(item)),
  );
  const remove = (turn_id: string) =>
    unwrap(
      api.DELETE("/api/v1/endpoints/{name}/review/queues/{queue_id}/items/{turn_id}", {
        params: { path: { name, queue_id: queue.id, turn_id } },
      }),
    );
  return (
    <Card
      flush
      title="Answers"
      actions={<Segmented label="Show" options={VIEWS} value={view} onChange={setView} />}
    >
      {matching.length === 0 && <Empty title="No such turns" />}
      <ul className="review-ratings" aria-label="Answers">
        {matching.slice(0, most).map((item) => (
          <li key={item.turn_id} className="stack tight">
            <div className="row">
              <Link className="review-asked truncate" to={`/endpoints/${name}/turns/${item.turn_id}`}>
                {item.question || item.turn_id}
              </Link>
              {item.is_disputed && <Badge tone="warn">Disputed</Badge>}
              {isWaiting(item) && <Badge>Not reviewed</Badge>}
              <Button
                small
                variant="ghost"
                icon={Trash2}
                label="Remove from the queue"
                onClick={() => setRemoved(item.turn_id)}
              />
            </div>
            {Object.entries(item.answers).map(([reviewer, answers]) => (
              <div key={reviewer} className="review-answers">
                <ReviewerName name={reviewer} />
                <div className="row">
                  {queue.questions
                    .filter((question) => Object.hasOwn(answers, question.name))
                    .map((question) => (
                      <Given key={question.name} question={question} value={answers[question.name]} />
                    ))}
                </div>
              </div>
            ))}
          </li>
        ))}
      </ul>
      {matching.length > most && (
        <Button variant="ghost" className="review-more" onClick={() => setMost(most + PAGE)}>
          Show more
        </Button>
      )}
      {removed && (
        <FormDialog
          title="Remove this turn from the queue?"
          action="Remove"
          onClose={() => setRemoved(undefined)}
          onSubmit={() => remove(removed)}
        >
          <p>The turn and its answers stay in the logs.</p>
        </FormDialog>
      )}
    </Card>
  );
}

function Given({ question, value }: { question: Question; value: unknown }) {
  const label = answerLabel(question, value);
  return (
    <p className="review-words">
      <span className="muted">{question.title}</span>{" "}
      {question.kind === "pass_fail" ? (
        <Badge tone={value === "positive" ? "good" : "bad"}>{label}</Badge>
      ) : (
        label
      )}
    </p>
  );
}
