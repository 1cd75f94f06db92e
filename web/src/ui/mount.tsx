import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router";
import { ApiError } from "../api/client";
import { Boundary } from "./States";
import "../styles/base.css";
import "../styles/controls.css";
import "../styles/layout.css";

export const queries = new QueryClient({
  defaultOptions: {
    // A server on this machine can be reached while the browser believes that it is offline.
    queries: {
      networkMode: "always",
      retry: (failures, error) => failures < 2 && !(error instanceof ApiError && error.status < 500),
    },
    mutations: { networkMode: "always" },
  },
});

/**
 * Fetches again after a change: the queries under one key, or all of them.
 * Invalidating alone would settle for a first fetch that is still under way, and began before the change.
 */
export async function refresh(key?: string) {
  const filter = key ? { queryKey: [key] } : {};
  await queries.cancelQueries(filter);
  await queries.invalidateQueries(filter);
}

export function mount(basename: string, app: ReactNode) {
  createRoot(document.getElementById("root") as HTMLElement).render(
    <StrictMode>
      <QueryClientProvider client={queries}>
        {/* In a transition the old page lingers, and takes keys and messages that were meant for the new one. */}
        <BrowserRouter basename={basename} useTransitions={false}>
          <Boundary>{app}</Boundary>
        </BrowserRouter>
      </QueryClientProvider>
    </StrictMode>,
  );
}
