import createClient from "openapi-fetch";
import { isObject } from "./json";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** The session cookie signs every call. */
export const api = createClient<paths>();

export class ApiError extends Error {
  constructor(
    readonly status: number,
    body: unknown,
  ) {
    const cause = isObject(body) && isObject(body.error) ? body.error : body;
    const said = isObject(cause) ? cause.message : undefined;
    super(typeof said === "string" ? said : `The server answered with status ${status}.`);
  }
}

/** The data of a call; or throws an ApiError with the server's own words. */
export async function unwrap<T>(
  call: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await call;
  if (!response.ok) throw new ApiError(response.status, error);
  return data as T;
}

export async function refusalOf(response: Response): Promise<ApiError> {
  return new ApiError(response.status, await response.json().catch(() => null));
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
