import { api, type Schemas, unwrap } from "../api/client";

/** A slow search answers in parts, which may be empty. This goes on until there is something to show. */
export async function findTurns(
  name: string,
  query: Record<string, unknown>,
  signal: AbortSignal,
): Promise<Schemas["TurnPage"]> {
  const params = { path: { name }, query };
  const page = await unwrap(api.GET("/api/v1/endpoints/{name}/turns", { params, signal }));
  if (page.turns.length > 0 || !page.next_cursor) return page;
  return findTurns(name, { ...query, cursor: page.next_cursor }, signal);
}
