import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { api, type Schemas, unwrap } from "../api/client";
import { REFRESH_MS } from "../endpoints/queries";

export type Run = Schemas["EvaluationRun"];

export const PAGE_ROWS = 50;
const PROGRESS_MS = 1000;

export function isUnderWay(run: Run | undefined): boolean {
  return run?.state === "waiting" || run?.state === "running";
}

export function runPath(endpoint: string, number: number): string {
  return `/evaluation/${endpoint}/runs/${number}`;
}

export function datasetPath(endpoint: string, dataset: string): string {
  return `/evaluation/${endpoint}/datasets/${dataset}`;
}

export function useDatasets(endpoint: string) {
  return useQuery({
    queryKey: ["datasets"],
    queryFn: () => unwrap(api.GET("/api/v1/datasets")),
    select: (all) => all.filter((dataset) => dataset.endpoint === endpoint),
  });
}

export function useRuns(name: string) {
  return useQuery({
    queryKey: ["runs", name],
    queryFn: () => unwrap(api.GET("/api/v1/endpoints/{name}/evaluations", { params: { path: { name } } })),
    refetchInterval: (latest) => (latest.state.data?.some(isUnderWay) ? PROGRESS_MS : REFRESH_MS * 3),
  });
}

export function useRun(name: string, number: number) {
  return useQuery({
    queryKey: ["runs", name, number],
    queryFn: () =>
      unwrap(
        api.GET("/api/v1/endpoints/{name}/evaluations/{number}", { params: { path: { name, number } } }),
      ),
    refetchInterval: (latest) => isUnderWay(latest.state.data) && PROGRESS_MS,
  });
}

/** Rows that come a page at a time, each page after the last one's `place`. */
export function usePlaces<Row extends { place: number }>(
  queryKey: unknown[],
  load: (query: { after: number; limit: number }) => Promise<Row[]>,
  { total, isGrowing }: { total?: number; isGrowing?: boolean },
) {
  return useInfiniteQuery({
    queryKey,
    queryFn: ({ pageParam }) => load({ after: pageParam, limit: PAGE_ROWS }),
    initialPageParam: 0,
    getNextPageParam: (last, pages) =>
      (total === undefined ? last.length === PAGE_ROWS : pages.flat().length < total)
        ? last.at(-1)?.place
        : undefined,
    select: (data) => data.pages.flat(),
    refetchInterval: isGrowing && REFRESH_MS,
  });
}
