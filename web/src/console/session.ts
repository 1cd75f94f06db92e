import { queryOptions } from "@tanstack/react-query";
import { createContext, use } from "react";
import { api, type Schemas, unwrap } from "../api/client";

export type Me = Schemas["Me"];

export const meQuery = queryOptions({ queryKey: ["me"], queryFn: () => unwrap(api.GET("/api/v1/me")) });

export const MeContext = createContext<Me | null>(null);

/** Who is signed in to the console. */
export function useMe(): Me {
  return use(MeContext) as Me;
}
