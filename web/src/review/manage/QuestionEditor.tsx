import { Plus, Trash2 } from "lucide-react";
import { Button } from "../../ui/Button";
import { Checkbox, Select, TextArea, TextField } from "../../ui/Field";
import type { Question } from "../questions";

const MOST_QUESTIONS = 20;
const KINDS: Record<Question["kind"], string> = {
  pass_fail: "Pass or fail",
  choice: "Choice",
  number: "Number",
  text: "Text",
  facts: "Expected facts",
};

/** A question as it is typed. */
export interface Asking {
  title: string;
  kind: Question["kind"];
  name: string;
  is_required: boolean;
  options: string;
  minimum: string;
  maximum: string;
}

const BLANK: Asking = {
  title: "",
  kind: "pass_fail",
  name: "",
  is_required: true,
  options: "",
  minimum: "1",
  maximum: "5",
};

export const USUAL_QUESTIONS: Asking[] = [
  { ...BLANK, name: "answer_correct", title: "Is the answer correct?" },
  {
    ...BLANK,
    name: "expected_facts",
    title: "What must a good answer say?",
    kind: "facts",
    is_required: false,
  },
];

function nameFor({ title }: Asking, place: number): string {
  const words = title.toLowerCase().match(/[a-z0-9]+/g);
  return words?.join("_").slice(0, 60) ?? `question_${place + 1}`;
}

export function questionOf(asking: Asking, place: number): Question {
  const { title, kind, name, is_required, options, minimum, maximum } = asking;
  const lines = options.split("\n").map((option) => option.trim());
  return {
    ...{ kind, is_required, title: title.trim(), name: name || nameFor(asking, place) },
    ...(kind === "choice" && { options: lines.filter(Boolean) }),
    ...(kind === "number" && { minimum: Number(minimum), maximum: Number(maximum) }),
  };
}

export function QuestionEditor({
  questions,
  onChange,
}: {
  questions: Asking[];
  onChange: (all: Asking[]) => void;
}) {
  return (
    <>
      {questions.map((asking, place) => {
        const edit = (changes: Partial<Asking>) => onChange(questions.with(place, { ...asking, ...changes }));
        const bound = (field: Exclude<keyof Asking, "is_required">) => ({
          value: asking[field],
          onChange: (event: { target: { value: string } }) => edit({ [field]: event.target.value }),
        });
        return (
          <fieldset key={place} className="review-question stack tight" aria-label={`Question ${place + 1}`}>
            <div className="review-fields">
              <TextField label="Question" required maxLength={200} {...bound("title")} />
              <Select label="Kind of answer" {...bound("kind")}>
                {Object.entries(KINDS).map(([kind, label]) => (
                  <option key={kind} value={kind}>
                    {label}
                  </option>
                ))}
              </Select>
              <TextField
                label="Name in the logs"
                className="mono"
                pattern="[A-Za-z0-9_\-]{1,100}"
                title="Letters, digits, _ and -"
                placeholder={nameFor(asking, place)}
                {...bound("name")}
              />
            </div>
            {asking.kind === "choice" && (
              <TextArea label="Options" required hint="One on each line." {...bound("options")} />
            )}
            {asking.kind === "number" && (
              <div className="row">
                <TextField label="Lowest" type="number" step="any" required {...bound("minimum")} />
                <TextField label="Highest" type="number" step="any" required {...bound("maximum")} />
              </div>
            )}
            <div className="row spread">
              <Checkbox
                label="Required"
                checked={asking.is_required}
                onChange={(event) => edit({ is_required: event.target.checked })}
              />
              <Button
                small
                variant="ghost"
                icon={Trash2}
                disabled={questions.length === 1}
                onClick={() => onChange(questions.toSpliced(place, 1))}
              >
                Remove
              </Button>
            </div>
          </fieldset>
        );
      })}
      <div>
        <Button
          icon={Plus}
          disabled={questions.length === MOST_QUESTIONS}
          onClick={() => onChange([...questions, BLANK])}
        >
          Add a question
        </Button>
      </div>
    </>
  );
}
