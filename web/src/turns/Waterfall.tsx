/** The spans as a tree with a bar each. Only the rows in view are in the page. */

import {
  Bot,
  ChevronRight,
  CircleAlert,
  FileSearch,
  Link2,
  type LucideIcon,
  Sparkles,
  SquareFunction,
  Wrench,
} from "lucide-react";
import { type KeyboardEvent, memo, useId, useLayoutEffect, useRef, useState } from "react";
import { formatDuration, formatNumber } from "../ui/format";
import type { Span } from "./spans";

const ROW_HEIGHT = 30;
// The tree's greatest height in the style sheet is below this many rows.
const ROWS_IN_VIEW = 24;
const SPARE_ROWS = 16;
const ROWS_PER_PAGE = 12;
const DEEPEST_INDENT = 8;

const KINDS = new Map<string, [LucideIcon, string]>([
  ["AGENT", [Bot, "--chart-1"]],
  ["CHAIN", [Link2, "--chart-1"]],
  ["LLM", [Sparkles, "--chart-4"]],
  ["CHAT_MODEL", [Sparkles, "--chart-4"]],
  ["EMBEDDING", [Sparkles, "--chart-4"]],
  ["TOOL", [Wrench, "--chart-2"]],
  ["RETRIEVER", [FileSearch, "--chart-3"]],
  ["RERANKER", [FileSearch, "--chart-3"]],
]);

interface WaterfallProps {
  rows: Span[];
  duration: number;
  selected: Span;
  folded: ReadonlySet<number>;
  onSelect: (span: Span) => void;
  onToggle: (span: Span) => void;
}

export function Waterfall({ rows, duration, selected, folded, onSelect, onToggle }: WaterfallProps) {
  const box = useRef<HTMLDivElement>(null);
  const prefix = useId();
  const [top, setTop] = useState(0);
  const place = rows.indexOf(selected);

  useLayoutEffect(() => {
    const element = box.current as HTMLDivElement;
    const [above, below] = [place * ROW_HEIGHT, (place + 1) * ROW_HEIGHT - element.clientHeight];
    element.scrollTop = Math.min(above, Math.max(below, element.scrollTop));
  }, [place]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const hasChildren = selected.last > selected.index;
    const isOpen = hasChildren && !folded.has(selected.index);
    const go = (to: number) => onSelect(rows[Math.max(0, Math.min(rows.length - 1, to))] ?? selected);
    const actions: Record<string, () => unknown> = {
      ArrowDown: () => go(place + 1),
      ArrowUp: () => go(place - 1),
      PageDown: () => go(place + ROWS_PER_PAGE),
      PageUp: () => go(place - ROWS_PER_PAGE),
      Home: () => go(0),
      End: () => go(rows.length),
      ArrowRight: () => (isOpen ? go(place + 1) : hasChildren && onToggle(selected)),
      ArrowLeft: () => (isOpen ? onToggle(selected) : onSelect(selected.parent ?? selected)),
      Enter: () => hasChildren && onToggle(selected),
    };
    if (!(event.key in actions)) return;
    event.preventDefault();
    actions[event.key]?.();
  }

  const first = Math.max(0, Math.min(top, rows.length - ROWS_IN_VIEW) - SPARE_ROWS);
  const inView = Array.from({ length: ROWS_IN_VIEW + 2 * SPARE_ROWS }, (_, offset) => first + offset);
  // The selected row stays, since it is what a screen reader is on.
  const places = [...new Set([...inView, place])].sort((a, b) => a - b);
  return (
    <div className="waterfall">
      <div className="waterfall-scale" aria-hidden>
        <span>Span</span>
        <span className="waterfall-ticks">
          <span>0</span>
          <span>{formatDuration(duration)}</span>
        </span>
      </div>
      <div
        ref={box}
        role="tree"
        aria-label="Spans"
        aria-activedescendant={place < 0 ? undefined : `${prefix}-${selected.index}`}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onScroll={(event) => setTop(Math.floor(event.currentTarget.scrollTop / ROW_HEIGHT))}
      >
        <div style={{ height: rows.length * ROW_HEIGHT }}>
          {places.map((at) => {
            const span = rows[at];
            return (
              span && (
                <Row
                  key={span.index}
                  id={`${prefix}-${span.index}`}
                  isSelected={span === selected}
                  isFolded={folded.has(span.index)}
                  {...{ span, at, duration, onSelect, onToggle }}
                />
              )
            );
          })}
        </div>
      </div>
    </div>
  );
}

interface RowProps extends Pick<WaterfallProps, "duration" | "onSelect" | "onToggle"> {
  id: string;
  span: Span;
  at: number;
  isSelected: boolean;
  isFolded: boolean;
}

const Row = memo(({ id, span, at, duration, isSelected, isFolded, onSelect, onToggle }: RowProps) => {
  const [Icon, color] = span.failed
    ? [CircleAlert, "--bad"]
    : (KINDS.get(span.type) ?? [SquareFunction, "--chart-6"]);
  const hasChildren = span.last > span.index;
  const share = (ms: number) => `${(ms / (duration || 1)) * 100}%`;
  return (
    // biome-ignore lint/a11y/useFocusableInteractive lint/a11y/useKeyWithClickEvents: the tree has the focus and the keys.
    <div
      id={id}
      role="treeitem"
      aria-level={span.depth + 1}
      aria-posinset={span.position}
      aria-setsize={span.siblings}
      aria-selected={isSelected}
      aria-expanded={hasChildren ? !isFolded : undefined}
      style={{ top: at * ROW_HEIGHT, height: ROW_HEIGHT }}
      onClick={({ target }) => {
        onSelect(span);
        if (hasChildren && (target as Element).closest(".span-toggle")) onToggle(span);
      }}
    >
      <span className="span-name" style={{ paddingLeft: Math.min(span.depth, DEEPEST_INDENT) * 12 }}>
        <span className="span-toggle">{hasChildren && <ChevronRight aria-hidden />}</span>
        <Icon aria-hidden style={{ color: `var(${color})` }} />
        <span className="truncate" title={span.name}>
          {span.name}
        </span>
        {span.failed && <span className="visually-hidden">failed</span>}
        {span.tokens && (
          <span className="span-tokens">{formatNumber(span.tokens.input + span.tokens.output)} tokens</span>
        )}
      </span>
      <span className="span-track">
        <span style={{ left: share(span.start), width: share(span.duration), background: `var(${color})` }} />
      </span>
      <span className="span-time">{formatDuration(span.duration)}</span>
    </div>
  );
});
