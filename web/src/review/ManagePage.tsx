import { Navigate, Route, Routes } from "react-router";
import { useEndpoint } from "../endpoints/queries";
import { NewQueuePage } from "./manage/NewQueuePage";
import { OverviewPage } from "./manage/OverviewPage";
import { ResultsPage } from "./manage/ResultsPage";
import "./manage/manage.css";

/** The owner's side of the review app: an endpoint's Review tab. */
export function ManagePage() {
  const { name } = useEndpoint();
  return (
    <div className="review-manage stack">
      <Routes>
        <Route index element={<OverviewPage name={name} />} />
        <Route path="queues/new" element={<NewQueuePage name={name} />} />
        <Route path="queues/:queueId" element={<ResultsPage name={name} />} />
        <Route path="*" element={<Navigate replace to={`/endpoints/${name}/review`} />} />
      </Routes>
    </div>
  );
}
