import { Empty } from "../ui/States";

export function TurnPage() {
  return <Empty title="Nothing here yet" />;
}
