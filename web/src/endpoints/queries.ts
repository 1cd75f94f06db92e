import { useQuery } from "@tanstack/react-query";
import { useOutletContext } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import type { Json } from "../api/json";

export type Endpoint = Schemas["EndpointView"];
export type Version = Schemas["VersionView"];

export const REFRESH_MS = 3000;

export function useEndpoints() {
  return useQuery({
    queryKey: ["endpoints"],
    queryFn: () => unwrap(api.GET("/api/v1/endpoints")),
    refetchInterval: REFRESH_MS,
  });
}

/** The endpoint whose tab is open. */
export function useEndpoint(): Endpoint {
  return useOutletContext<Endpoint>();
}

export function canManage(endpoint: Endpoint): boolean {
  return endpoint.level === "CAN_MANAGE";
}

export function canQuery(endpoint: Endpoint): boolean {
  return endpoint.level !== null && endpoint.level !== "CAN_VIEW";
}

export function isModel(endpoint: Endpoint): boolean {
  return endpoint.versions.some((version) => version.style === "Model");
}

/** The example request of the latest version that has one. */
export function exampleOf(endpoint: Endpoint): Json | undefined {
  return endpoint.versions.findLast((version) => version.example)?.example ?? undefined;
}

/** Without a version, the endpoint's traffic decides. */
export function invocationsPath(name: string, version?: string): string {
  const served = version ? `/served-models/${encodeURIComponent(version)}` : "";
  return `/serving-endpoints/${encodeURIComponent(name)}${served}/invocations`;
}
