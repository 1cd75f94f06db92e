import { Empty } from "../ui/States";

export function ManagePage() {
  return <Empty title="Nothing here yet" />;
}
