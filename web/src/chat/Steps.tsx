import { Brain, ChevronRight, type LucideIcon, ShieldQuestion, Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import { decoded, stringOf } from "../api/json";
import { Button } from "../ui/Button";
import { JsonView } from "../ui/Code";
import { Badge } from "../ui/Layout";
import { type Item, textOf } from "./items";

/** Its contents are drawn only while it is open. */
export function Fold({
  title,
  icon: Icon,
  children,
}: {
  title: ReactNode;
  icon: LucideIcon;
  children: ReactNode;
}) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon aria-hidden />
        <span className="truncate">{title}</span>
        <ChevronRight aria-hidden className="fold-arrow" />
      </summary>
      {isOpen && <div className="stack tight">{children}</div>}
    </details>
  );
}

/** An item that is not a message. A tool's result is shown with its call. */
export function Step({ item, output }: { item: Item; output: Item[] }) {
  const partner = (type: string) =>
    output.find((other) => other.type === type && other.call_id === item.call_id);
  if (item.type === "reasoning") {
    return (
      <Fold title="Reasoning" icon={Brain}>
        <p className="pre-wrap muted">{textOf(item)}</p>
      </Fold>
    );
  }
  if (item.type === "function_call_output" && partner("function_call")) return null;
  const result = item.type === "function_call" ? partner("function_call_output") : undefined;
  return (
    <Fold title={<code>{stringOf(item.name, item.type)}</code>} icon={Wrench}>
      {item.type === "function_call" && <span className="muted small-text">Arguments</span>}
      <JsonView value={item.type === "function_call" ? decoded(item.arguments) : item} />
      {result && <span className="muted small-text">Result</span>}
      {result && <JsonView value={decoded(result.output)} />}
    </Fold>
  );
}

interface ApprovalProps {
  item: Item;
  decision?: boolean;
  onDecide?: (approve: boolean) => void;
}

export function Approval({ item, decision, onDecide }: ApprovalProps) {
  return (
    <div className="approval stack tight">
      <div className="row">
        <ShieldQuestion aria-hidden />
        <span className="grow">
          The agent asks to run <code>{stringOf(item.name)}</code>
        </span>
        {decision !== undefined && (
          <Badge tone={decision ? "good" : "bad"}>{decision ? "Approved" : "Refused"}</Badge>
        )}
      </div>
      <JsonView value={decoded(item.arguments)} />
      {decision === undefined && onDecide && (
        <div className="row">
          <Button variant="primary" onClick={() => onDecide(true)}>
            Approve
          </Button>
          <Button onClick={() => onDecide(false)}>Refuse</Button>
        </div>
      )}
    </div>
  );
}
