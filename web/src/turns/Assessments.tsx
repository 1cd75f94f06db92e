import type { Schemas } from "../api/client";
import { asText } from "../api/json";
import { formatNumber } from "../ui/format";
import { Badge, Card, type Tone } from "../ui/Layout";
import { Time } from "../ui/Time";
import { LongText } from "./Content";

type Assessment = Schemas["TurnAssessment"];

const RATING_NAMES = ["answer_correct", "user_feedback"];
const PASSES = ["yes", "pass", "true", "positive"];
const FAILS = ["no", "fail", "false", "negative"];
const LONGEST_BADGE = 20;

export function Assessments({ assessments }: { assessments: Assessment[] }) {
  const byPeople = assessments.filter((one) => one.source_type === "human");
  const byJudges = assessments.filter((one) => one.source_type !== "human");
  return (
    <>
      <Card title="Ratings">
        {byPeople.length ? (
          <List entries={byPeople} />
        ) : (
          <p className="muted">Nobody has rated this answer.</p>
        )}
      </Card>
      {byJudges.length > 0 && (
        <Card title="Judges' scores">
          <List entries={byJudges} />
        </Card>
      )}
    </>
  );
}

function List({ entries }: { entries: Assessment[] }) {
  return (
    <ul className="assessments">
      {entries.map((one) => (
        <Entry key={one.id} one={one} />
      ))}
    </ul>
  );
}

function Entry({ one }: { one: Assessment }) {
  const { subject, words, tone } = verdictOf(one);
  const isShort = words.length <= LONGEST_BADGE;
  return (
    <li className="stack tight">
      <div className="row">
        {subject && <strong className="grow pre-wrap">{subject}</strong>}
        {words && isShort && <Badge tone={tone}>{words}</Badge>}
        {one.reasons.map((reason, index) => (
          <span key={index} className="reason">
            {reason}
          </span>
        ))}
      </div>
      {!isShort && <LongText text={words} />}
      {one.comment && <LongText text={one.comment} />}
      {one.error && <p className="failed pre-wrap">{one.error}</p>}
      {one.corrected_answer && (
        <div className="span-entry">
          <span className="muted small-text">Corrected answer</span>
          <LongText text={one.corrected_answer} />
        </div>
      )}
      <p className="muted small-text">
        {one.source_label ? `${one.source_label} (${one.source_id})` : one.source_id} ·{" "}
        <Time at={one.created_at} />
      </p>
    </li>
  );
}

function verdictOf(one: Assessment): { subject?: string; words: string; tone?: Tone } {
  const words = wordsOf(one.value);
  if (one.is_expectation) return { subject: `Expected: ${one.name}`, words };
  const tone = PASSES.includes(words.toLowerCase())
    ? "good"
    : FAILS.includes(words.toLowerCase())
      ? "bad"
      : undefined;
  const source = one.position == null ? "" : `Source ${one.position + 1}`;
  if (one.source_type !== "human" || !RATING_NAMES.includes(one.name)) {
    return { subject: source ? `${one.name}: ${source}` : one.name, words, tone };
  }
  if (!tone) return { subject: source, words: words === "i_dont_know" ? "Not sure" : words };
  const said = source
    ? { good: "Relevant", bad: "Not relevant" }
    : { good: "Good answer", bad: "Bad answer" };
  return { subject: source, words: said[tone], tone };
}

function wordsOf(value: unknown): string {
  if (typeof value === "boolean") return value ? "Pass" : "Fail";
  if (typeof value === "number") return formatNumber(value);
  if (Array.isArray(value)) return value.map((entry) => `• ${asText(entry)}`).join("\n");
  return asText(value ?? "");
}
