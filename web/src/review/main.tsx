import { Link2Off } from "lucide-react";
import { Route, Routes } from "react-router";
import { hasStatus } from "../api/client";
import { mount, queries } from "../ui/mount";
import { Empty } from "../ui/States";
import { ChatPage } from "./ChatPage";
import { Door, Entrance } from "./Entrance";
import { QueuePage } from "./QueuePage";
import { VISIT_KEY } from "./visit";
import "./review.css";

// A link that has ended shows first as a refusal. Entering again then says what happened.
function enterAgainAfter(error: unknown) {
  if (hasStatus(error, 401)) queries.invalidateQueries({ queryKey: [VISIT_KEY] });
}
queries.getQueryCache().config.onError = (error, query) => {
  if (query.queryKey[0] !== VISIT_KEY) enterAgainAfter(error);
};
queries.getMutationCache().config.onError = enterAgainAfter;

const incomplete = (
  <Door title="Review">
    <Empty title="This address is incomplete" icon={Link2Off}>
      Open the whole link that you were sent.
    </Empty>
  </Door>
);

mount(
  "/review",
  <Routes>
    <Route path=":name" element={<Entrance />}>
      <Route element={<ChatPage />}>
        <Route index element={null} />
        <Route path="conversations/:conversationId" element={null} />
      </Route>
      <Route path="queues/:queueId/:turnId?" element={<QueuePage />} />
    </Route>
    <Route path="*" element={incomplete} />
  </Routes>,
);
