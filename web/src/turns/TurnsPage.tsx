import { Empty } from "../ui/States";

export function TurnsPage() {
  return <Empty title="Nothing here yet" />;
}
