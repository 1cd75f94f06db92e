import { ChevronsDownUp, ChevronsUpDown, CircleAlert, ListTree, SearchX } from "lucide-react";
import { useCallback, useDeferredValue, useEffect, useMemo, useState } from "react";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Field";
import { formatDuration, plural } from "../ui/format";
import { Empty } from "../ui/States";
import { formatTokens, type Look, SpanDetail } from "./SpanDetail";
import { causes, readTrace, type Span, searchedText, type Trace, unfolded, withAncestors } from "./spans";
import { Waterfall } from "./Waterfall";
import "./trace.css";

// Browsers limit how often a page may change its address, and a held key selects many spans a second.
const SETTLE_MS = 300;
const FEW_SPANS = 16;

interface TraceViewProps {
  /** An MLflow trace, as a JSON text or its value. */
  trace: unknown;
  /** The id of the span to open first. By default, the one where a failure began, or else the root. */
  spanId?: string;
  /** Told of a span once the reader rests on it. */
  onSpan?: (id: string) => void;
}

/** It lays itself out for the width that it is given. */
export function TraceView({ trace, ...rest }: TraceViewProps) {
  const read = useMemo(() => readTrace(trace), [trace]);
  const [root] = read.spans;
  if (!root) return <Empty title="This trace has no spans" icon={ListTree} />;
  return <Spans key={`${read.id} ${root.id} ${read.spans.length}`} trace={read} root={root} {...rest} />;
}

function Spans({
  trace,
  root,
  spanId,
  onSpan,
}: Omit<TraceViewProps, "trace"> & { trace: Trace; root: Span }) {
  const { spans } = trace;
  const failures = useMemo(() => causes(spans), [spans]);
  const [opening] = useState(() => (spans.find((span) => span.id === spanId) ?? failures[0] ?? root).index);
  const [chosen, setChosen] = useState<number>();
  const [folded, setFolded] = useState<ReadonlySet<number>>(new Set());
  const [search, setSearch] = useState("");
  const [look, setLook] = useState<Look>("readable");

  const sought = useDeferredValue(search.trim().toLowerCase());
  const isSearching = sought !== "";
  const texts = useMemo(() => (isSearching ? spans.map(searchedText) : []), [spans, isSearching]);
  const matches = useMemo(
    () => (sought ? spans.filter((span) => texts[span.index]?.includes(sought)) : spans),
    [spans, texts, sought],
  );
  const rows = useMemo(() => unfolded(withAncestors(spans, matches), folded), [spans, matches, folded]);
  const wanted = spans[chosen ?? opening] ?? root;
  const selected = rows.includes(wanted) ? wanted : (matches.find((span) => rows.includes(span)) ?? root);
  const detailed = useDeferredValue(selected);

  const select = useCallback((span: Span) => setChosen(span.index), []);
  const toggle = useCallback((span: Span) => {
    setFolded((before) => {
      const after = new Set(before);
      return after.delete(span.index) ? after : after.add(span.index);
    });
  }, []);
  function find(words: string) {
    setSearch(words);
    setFolded(new Set());
  }
  function selectNext(among: Span[]) {
    select(among.find((span) => span.index > selected.index) ?? among[0] ?? selected);
  }

  const chosenId = chosen === undefined ? undefined : selected.id;
  useEffect(() => {
    if (!onSpan || chosenId === undefined || chosenId === spanId) return;
    const timer = setTimeout(onSpan, SETTLE_MS, chosenId);
    return () => clearTimeout(timer);
  }, [onSpan, chosenId, spanId]);

  const branches = spans.filter((span) => span.parent && span.last > span.index);
  return (
    <div className="trace">
      <div className="trace-bar row">
        <span className="grow muted small-text" role="status">
          {isSearching && `${matches.length} of `}
          {plural(spans.length, "span")} · {formatDuration(trace.duration)}
          {trace.tokens && ` · tokens: ${formatTokens(trace.tokens)}`}
        </span>
        {failures.length > 0 && (
          <Button
            small
            icon={CircleAlert}
            className="trace-errors"
            title="Go to the next error"
            onClick={() => {
              find("");
              selectNext(failures);
            }}
          >
            {plural(failures.length, "error")}
          </Button>
        )}
        <TextField
          hideLabel
          type="search"
          label="Find in the trace"
          placeholder="Find in the trace"
          value={search}
          onChange={(event) => find(event.target.value)}
          onKeyDown={(event) =>
            event.key === "Enter" && !event.nativeEvent.isComposing && selectNext(matches)
          }
        />
        {(branches.length > 0 || folded.size > 0) && (
          <Button
            variant="ghost"
            icon={folded.size ? ChevronsUpDown : ChevronsDownUp}
            label={folded.size ? "Unfold all" : "Fold all"}
            onClick={() => setFolded(new Set(folded.size ? [] : branches.map((span) => span.index)))}
          />
        )}
      </div>
      {rows.length === 0 ? (
        <Empty title="No span holds that text" icon={SearchX} />
      ) : (
        <div className={spans.length > FEW_SPANS ? "trace-panes tall" : "trace-panes"}>
          <Waterfall
            {...{ rows, selected, folded }}
            duration={trace.duration}
            onSelect={select}
            onToggle={toggle}
          />
          <SpanDetail span={detailed} look={look} onLook={setLook} key={detailed.index} />
        </div>
      )}
    </div>
  );
}
