import { Empty } from "../ui/States";

export function EvaluationPage() {
  return <Empty title="Nothing here yet" />;
}
