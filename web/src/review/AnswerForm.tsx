import { useEffect, useRef } from "react";
import type { Json } from "../api/json";
import { Button } from "../ui/Button";
import { TextArea, TextField } from "../ui/Field";
import { answerLabel, choicesOf, type Question } from "./questions";
import { useKeys } from "./useKeys";

/** The answers as they are typed, by the question's name. */
export type Draft = Map<string, string>;

const DIGITS = [..."0123456789"];

export function draftOf(answers: Json): Draft {
  return new Map(Object.entries(answers).map(([name, value]) => [name, [value].flat().join("\n")]));
}

function answerOf({ kind }: Question, typed = ""): unknown {
  if (!typed.trim()) return null;
  if (kind === "number") return Number(typed);
  if (kind !== "facts") return typed;
  return typed
    .split("\n")
    .map((fact) => fact.trim())
    .filter(Boolean);
}

/** A scale's keys are its own numbers. */
function keyOf(question: Question, choice: string, place: number): string {
  return question.kind === "number" ? choice : String(place + 1);
}

function focusOn(part: Element | null | undefined, options?: FocusOptions) {
  const control = part?.querySelector(":checked") ?? part?.querySelector("input, textarea, [type=submit]");
  (control as HTMLElement | null)?.focus(options);
}

interface AnswerFormProps {
  questions: Question[];
  draft: Draft;
  isSaving: boolean;
  onEdit: (draft: Draft) => void;
  onSave: (answers: Json) => void;
}

export function AnswerForm({ questions, draft, isSaving, onEdit, onSave }: AnswerFormProps) {
  const form = useRef<HTMLFormElement>(null);
  const edit = (question: Question, typed: string) => onEdit(new Map(draft).set(question.name, typed));
  useEffect(() => focusOn(form.current?.firstElementChild, { preventScroll: true }), []);

  function pick(key: string) {
    const parts = [...(form.current?.children ?? [])];
    const place = Math.max(
      parts.findIndex((part) => part.contains(document.activeElement)),
      0,
    );
    const question = questions[place];
    const choice = question && choicesOf(question)?.find((one, index) => keyOf(question, one, index) === key);
    if (!question || !choice) return;
    edit(question, choice);
    focusOn(parts[place + 1]);
  }
  useKeys(Object.fromEntries(DIGITS.map((digit) => [digit, () => pick(digit)])));

  return (
    <form
      ref={form}
      className="stack answer-form"
      aria-label="Questions"
      onKeyDown={(event) => {
        if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || event.nativeEvent.isComposing)
          return;
        event.preventDefault();
        event.currentTarget.requestSubmit();
      }}
      onSubmit={(event) => {
        event.preventDefault();
        if (isSaving) return;
        onSave(Object.fromEntries(questions.map((one) => [one.name, answerOf(one, draft.get(one.name))])));
      }}
    >
      {questions.map((question) => (
        <Asked
          key={question.name}
          question={question}
          value={draft.get(question.name) ?? ""}
          onChange={(typed) => edit(question, typed)}
        />
      ))}
      <div className="stack tight">
        <Button type="submit" variant="primary" busy={isSaving}>
          Save and continue
        </Button>
        <p className="row muted small-text wide-only">
          <span>
            <kbd>1</kbd>–<kbd>9</kbd> choose
          </span>
          <span>
            <kbd>Ctrl+Enter</kbd> save
          </span>
          <span>
            <kbd>N</kbd> <kbd>P</kbd> next, previous
          </span>
        </p>
      </div>
    </form>
  );
}

interface AskedProps {
  question: Question;
  value: string;
  onChange: (typed: string) => void;
}

function Asked({ question, value, onChange }: AskedProps) {
  const { kind, minimum, maximum, is_required: required } = question;
  const label = required ? question.title : `${question.title} (optional)`;
  const field = {
    label,
    required,
    value,
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  const choices = choicesOf(question);
  if (!choices && kind === "number") {
    const hint = `From ${minimum} to ${maximum}.`;
    return <TextField {...field} type="number" step="any" min={minimum} max={maximum} hint={hint} />;
  }
  if (!choices) return <TextArea {...field} dir="auto" hint={kind === "facts" && "One fact on each line."} />;
  return (
    <fieldset>
      <legend>{label}</legend>
      <div className="chips">
        {choices.map((choice, place) => (
          <label key={choice} className="checkbox">
            <input
              type="radio"
              name={`question-${question.name}`}
              required={required}
              checked={value === choice}
              onChange={() => onChange(choice)}
            />
            {answerLabel(question, choice)}
            {kind !== "number" && place < 9 && (
              <kbd className="wide-only" aria-hidden>
                {keyOf(question, choice, place)}
              </kbd>
            )}
          </label>
        ))}
        {!required && value && (
          <Button small variant="ghost" onClick={() => onChange("")}>
            Clear
          </Button>
        )}
      </div>
    </fieldset>
  );
}
