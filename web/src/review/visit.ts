/** Who is reviewing: a guest with a token in this browser, or a user with a session. */

import { useQuery } from "@tanstack/react-query";
import { createContext, use } from "react";
import { api, hasStatus, type Schemas, unwrap } from "../api/client";

export const VISIT_KEY = "visit";

export interface Visit {
  /** The endpoint's. */
  name: string;
  reviewer: string;
  headers: Record<string, string>;
}

/** What this browser keeps for an endpoint. */
interface Kept {
  token?: string;
  secret?: string;
  /** Queues' links that were opened and not yet used, by the queue's id. */
  invitations?: Record<string, string | undefined>;
}

export type Outcome =
  | { is: "inside"; visit: Visit }
  | { is: "welcome"; instructions: string }
  | { is: "needs sign-in" }
  | { is: "refused"; error: unknown };

export const VisitContext = createContext<Visit | null>(null);

export function useVisit(): Visit {
  return use(VisitContext) as Visit;
}

export function kept(name: string): Kept {
  return JSON.parse(localStorage.getItem(`review/${name}`) ?? "{}");
}

export function keep(name: string, changes: Kept) {
  localStorage.setItem(`review/${name}`, JSON.stringify({ ...kept(name), ...changes }));
}

export function keepInvitation(name: string, queueId: string, invitation: string | undefined) {
  keep(name, { invitations: { ...kept(name).invitations, [queueId]: invitation } });
}

function homeOf({ name, headers }: Omit<Visit, "reviewer">) {
  return unwrap(api.GET("/api/v1/review/endpoints/{name}", { params: { path: { name } }, headers }));
}

export function useHome() {
  const visit = useVisit();
  return useQuery({ queryKey: ["home", visit], queryFn: () => homeOf(visit) });
}

export function useAssignedQueues() {
  const visit = useVisit();
  const { name, headers } = visit;
  return useQuery({
    queryKey: ["queues", visit],
    queryFn: () =>
      unwrap(api.GET("/api/v1/review/endpoints/{name}/queues", { params: { path: { name } }, headers })),
  });
}

/** Without a guest's name, it only checks the link. */
export function enter(name: string, guestName?: string): Promise<Schemas["Welcome"]> {
  const body = { endpoint: name, secret: kept(name).secret ?? "", name: guestName };
  return unwrap(api.POST("/api/v1/review/enter", { body }));
}

/** A refused token stays kept: it works again if the owner moves the link's end date. */
export async function arrive(name: string): Promise<Outcome> {
  const { token, secret } = kept(name);
  const ways: Visit["headers"][] = token ? [{ authorization: `Bearer ${token}` }, {}] : [{}];
  let refusal: unknown;
  for (const headers of ways) {
    try {
      const { reviewer } = await homeOf({ name, headers });
      return { is: "inside", visit: { name, reviewer, headers } };
    } catch (error) {
      if (![401, 403, 404].some((status) => hasStatus(error, status))) throw error;
      refusal = error;
    }
  }
  try {
    const welcome = secret ? await enter(name) : undefined;
    if (welcome && !welcome.needs_sign_in) return { is: "welcome", instructions: welcome.instructions ?? "" };
  } catch (error) {
    if (!hasStatus(error, 401)) throw error;
    return { is: "refused", error };
  }
  return hasStatus(refusal, 401) ? { is: "needs sign-in" } : { is: "refused", error: refusal };
}
