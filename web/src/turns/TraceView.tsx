import { JsonView } from "../ui/Code";

export function TraceView({ trace }: { trace: unknown }) {
  return <JsonView value={trace} />;
}
