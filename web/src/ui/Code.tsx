import { useMemo, useState } from "react";
import { asText } from "../api/json";
import { Button, CopyButton } from "./Button";
import { formatNumber } from "./format";

const SHOWN_CHARS = 20_000;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*"?:?)/;

interface CodeProps {
  text: string;
  label?: string;
  wrap?: boolean;
  isJson?: boolean;
}

/** Text in a box, with a copy button. A long text shows its start until asked for the rest. */
export function Code({ text, label = "Copy", wrap, isJson }: CodeProps) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? text : text.slice(0, SHOWN_CHARS);
  return (
    <div className="code">
      <pre tabIndex={0} className={wrap ? "wrap" : undefined}>
        <code>{isJson && shown.length <= SHOWN_CHARS ? coloured(shown) : shown}</code>
      </pre>
      <CopyButton text={text} label={label} />
      {shown.length < text.length && (
        <Button small className="code-more" onClick={() => setWhole(true)}>
          Show all {formatNumber(text.length)} characters
        </Button>
      )}
    </div>
  );
}

export function JsonView({ value }: { value: unknown }) {
  const text = useMemo(() => asText(value), [value]);
  return <Code text={text} wrap isJson={typeof value !== "string"} />;
}

/** One line, such as an address or a secret, with a copy button. */
export function Copyable({ text, label }: { text: string; label: string }) {
  return (
    <span className="copyable">
      <code>{text}</code>
      <CopyButton text={text} label={label} />
    </span>
  );
}

function coloured(json: string) {
  return json.split(JSON_TOKEN).map((piece, index) =>
    index % 2 === 0 ? (
      piece
    ) : (
      <span key={index} className={piece.endsWith('":') ? "json-key" : "json-string"}>
        {piece}
      </span>
    ),
  );
}
