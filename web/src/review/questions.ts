import type { Schemas } from "../api/client";

export type Question = Schemas["Question"];

const PASS_FAIL: Record<string, string> = { positive: "Pass", negative: "Fail" };

export function answerLabel(question: Question, value: unknown): string {
  if (Array.isArray(value)) return value.join(" · ");
  return (question.kind === "pass_fail" && PASS_FAIL[String(value)]) || String(value);
}

/** The answers to pick from, or nothing if the answer is typed. A scale of up to ten steps is picked. */
export function choicesOf({ kind, options = [], minimum = 1, maximum = 5 }: Question): string[] | undefined {
  if (kind === "pass_fail") return Object.keys(PASS_FAIL);
  if (kind === "choice") return options;
  const isScale = kind === "number" && [minimum, maximum].every(Number.isInteger);
  if (!isScale || maximum - minimum < 2 || maximum - minimum > 10) return undefined;
  return Array.from({ length: maximum - minimum + 1 }, (_, step) => String(minimum + step));
}
