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

export function mount(basename: string, app: ReactNode) {
  createRoot(document.getElementById("root") as HTMLElement).render(
    <StrictMode>
      <QueryClientProvider client={queries}>
        <BrowserRouter basename={basename}>
          <Boundary>{app}</Boundary>
        </BrowserRouter>
      </QueryClientProvider>
    </StrictMode>,
  );
}
