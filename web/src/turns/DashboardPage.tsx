import { Empty } from "../ui/States";

export function DashboardPage() {
  return <Empty title="Nothing here yet" />;
}
