import { Activity, ListTree, Tags } from "lucide-react";
import { memo, type ReactNode } from "react";
import { objectOf, stringOf } from "../api/json";
import { Fold } from "../chat/Steps";
import { Code, JsonView } from "../ui/Code";
import { formatDuration, formatNumber, plural } from "../ui/format";
import { Badge } from "../ui/Layout";
import { Boundary } from "../ui/States";
import { Segmented } from "../ui/Tabs";
import { Content, Fields, LongText } from "./Content";
import { decodedExactly } from "./exact";
import type { Span, Tokens } from "./spans";

export type Look = "readable" | "json";

const INPUTS = "mlflow.spanInputs";
const OUTPUTS = "mlflow.spanOutputs";
const SHOWN_ELSEWHERE = [INPUTS, OUTPUTS, "mlflow.spanType", "mlflow.traceRequestId"];

export function formatTokens({ input, output }: Tokens): string {
  return `${formatNumber(input)} in, ${formatNumber(output)} out`;
}

interface DetailProps {
  span: Span;
  look: Look;
  onLook: (look: Look) => void;
}

export const SpanDetail = memo(({ span, look, onLook }: DetailProps) => {
  const others = Object.keys(span.attributes).filter((name) => !SHOWN_ELSEWHERE.includes(name));
  const events = span.events.filter((event) => event.name !== "exception");
  const model = stringOf(decodedExactly(span.attributes["mlflow.llm.model"]));
  const part = (title: string, key: string) => {
    if (!(key in span.attributes)) return null;
    const value = decodedExactly(span.attributes[key]);
    const json = <JsonView value={value} />;
    return (
      <Part title={title}>
        {look === "json" ? (
          json
        ) : (
          <Boundary fallback={json}>
            <Content
              value={value}
              isRetrieved={key === OUTPUTS && /^(RETRIEVER|RERANKER)$/.test(span.type)}
            />
          </Boundary>
        )}
      </Part>
    );
  };
  return (
    <section className="span-detail stack" aria-label="Span" tabIndex={0}>
      <div className="stack tight">
        <div className="row">
          <h3 className="grow truncate" title={span.name}>
            {span.name}
          </h3>
          <Segmented
            label="Show as"
            options={{ readable: "Readable", json: "JSON" }}
            value={look}
            onChange={onLook}
          />
        </div>
        <div className="row muted small-text">
          {span.type !== "UNKNOWN" && <Badge>{span.type.slice(0, 30).replace("_", " ").toLowerCase()}</Badge>}
          <span className="pre-wrap">
            {[
              `${formatDuration(span.duration)}, from ${formatDuration(span.start)}`,
              span.tokens && `tokens: ${formatTokens(span.tokens)}`,
              model,
            ]
              .filter(Boolean)
              .join(" · ")}
          </span>
        </div>
      </div>
      <Failure span={span} />
      {part("Inputs", INPUTS)}
      {part("Outputs", OUTPUTS)}
      {!(INPUTS in span.attributes || OUTPUTS in span.attributes) && (
        <p className="muted">This trace holds no inputs or outputs for this span.</p>
      )}
      <div>
        {others.length > 0 && (
          <Fold icon={Tags} title={plural(others.length, "attribute")}>
            <Fields
              value={Object.fromEntries(others.map((name) => [name, decodedExactly(span.attributes[name])]))}
            />
          </Fold>
        )}
        {events.length > 0 && (
          <Fold icon={Activity} title={plural(events.length, "event")}>
            <JsonView value={events} />
          </Fold>
        )}
      </div>
    </section>
  );
});

function Part({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="stack tight">
      <h4>{title}</h4>
      {children}
    </div>
  );
}

function Failure({ span }: { span: Span }) {
  const thrown = span.events
    .filter((event) => event.name === "exception")
    .map((one) => objectOf(one.attributes));
  if (!span.failed && !span.remark && thrown.length === 0) return null;
  const words = stringOf(span.remark, thrown[0]?.["exception.message"], "This span failed.");
  return (
    <div className="stack tight">
      <div className={span.failed ? "notice bad" : "notice warn"}>
        <LongText text={words} />
      </div>
      {thrown.map((one, index) => (
        <Fold
          key={index}
          icon={ListTree}
          title={`Stack trace of ${stringOf(one["exception.type"], "the error")}`}
        >
          <Code text={stringOf(one["exception.stacktrace"], one["exception.message"])} />
        </Fold>
      ))}
    </div>
  );
}
