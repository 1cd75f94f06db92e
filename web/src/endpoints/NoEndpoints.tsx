import { Server } from "lucide-react";
import { useMe } from "../console/session";
import { Code } from "../ui/Code";
import { Empty } from "../ui/States";

export function NoEndpoints() {
  return useMe().is_admin ? (
    <Empty title="No endpoints yet" icon={Server}>
      <p>Deploy an agent from a terminal, and it appears here.</p>
      <Code text="roadstead deploy agent.py" />
    </Empty>
  ) : (
    <Empty title="No endpoint is open to you" icon={Server}>
      <p>Ask an endpoint's manager for a grant.</p>
    </Empty>
  );
}
