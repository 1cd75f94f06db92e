import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, unwrap } from "../../api/client";
import { Button } from "../../ui/Button";
import { textIn } from "../../ui/Dialog";
import { TextArea, TextField } from "../../ui/Field";
import { Card } from "../../ui/Layout";
import { ErrorNotice } from "../../ui/States";
import { AssigneeFields, assigneesIn } from "./Assignees";
import { QuestionEditor, questionOf, USUAL_QUESTIONS } from "./QuestionEditor";
import { TurnPicker } from "./TurnPicker";

export function NewQueuePage({ name }: { name: string }) {
  const navigate = useNavigate();
  const queries = useQueryClient();
  const [picked, setPicked] = useState<string[]>([]);
  const [questions, setQuestions] = useState(USUAL_QUESTIONS);
  const home = `/endpoints/${name}/review`;
  const create = useMutation({
    mutationFn: async (form: FormData) => {
      if (picked.length === 0) throw new Error("Pick at least one turn.");
      const body = {
        name: textIn(form, "name"),
        instructions: textIn(form, "instructions"),
        turn_ids: picked,
        questions: questions.map(questionOf),
        assignees: assigneesIn(form),
      };
      return unwrap(api.POST("/api/v1/endpoints/{name}/review/queues", { params: { path: { name } }, body }));
    },
    onSuccess: (queue) => {
      queries.removeQueries({ queryKey: ["review", name, "queues"] });
      navigate(`${home}/queues/${queue.id}`, { replace: true });
    },
  });
  return (
    <form
      className="stack review-new-queue"
      onSubmit={(event) => {
        event.preventDefault();
        create.mutate(new FormData(event.currentTarget));
      }}
    >
      <Card title="New queue">
        <TextField label="Queue name" name="name" required maxLength={200} />
        <TextArea
          label="Instructions"
          name="instructions"
          rows={2}
          hint="Optional Markdown, shown beside every turn."
        />
      </Card>
      <Card title="Turns" description="Reviewers will read these, and what was said before them.">
        <TurnPicker name={name} picked={picked} onChange={setPicked} />
      </Card>
      <Card title="Questions" description="Asked about each turn.">
        <QuestionEditor questions={questions} onChange={setQuestions} />
      </Card>
      <Card
        title="Reviewers"
        description="Optional. The queue also gets a link, which assigns whoever opens it."
      >
        <AssigneeFields name={name} />
      </Card>
      <ErrorNotice error={create.error} />
      <div className="row end">
        <Link className="button" to={home}>
          Cancel
        </Link>
        <Button type="submit" variant="primary" busy={create.isPending}>
          Make the queue
        </Button>
      </div>
    </form>
  );
}
