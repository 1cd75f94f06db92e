import { useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "../../api/client";

/** Reviewers work while the owner watches. */
export const REFRESH_MS = 10_000;

export function useOverview(name: string) {
  return useQuery({
    queryKey: ["review", name],
    queryFn: () => unwrap(api.GET("/api/v1/endpoints/{name}/review", { params: { path: { name } } })),
    refetchInterval: REFRESH_MS,
  });
}

export function useQueues(name: string) {
  return useQuery({
    queryKey: ["review", name, "queues"],
    queryFn: () => unwrap(api.GET("/api/v1/endpoints/{name}/review/queues", { params: { path: { name } } })),
    refetchInterval: REFRESH_MS,
  });
}

export function changeReview(name: string, body: Schemas["ReviewSettings"]) {
  return unwrap(api.PATCH("/api/v1/endpoints/{name}/review", { params: { path: { name } }, body }));
}
