import { decoded } from "../api/json";

const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };
const LONG_INTEGER = /^-?\d{16,}$/;

/** Like `decoded`, but a 64-bit id is written out again with all its digits, where the browser can. */
export function decodedExactly(value: unknown): unknown {
  if (!rawJSON || typeof value !== "string" || !/\d{16}/.test(value)) return decoded(value);
  try {
    return JSON.parse(value, (_, parsed, context?: { source?: string }) =>
      context?.source && LONG_INTEGER.test(context.source) ? rawJSON(context.source) : parsed,
    );
  } catch {
    return value;
  }
}
