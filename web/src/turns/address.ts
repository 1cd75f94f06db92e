import { useSearchParams } from "react-router";

export interface Address {
  get: (name: string) => string;
  /** An empty value leaves the address. Any change goes back to the first page. */
  change: (values: Record<string, string>, options?: { replace: boolean }) => void;
}

/** A page's filters, kept in its address so that it can be shared and reloaded. */
export function useAddress(): Address {
  const [parameters, setParameters] = useSearchParams();
  return {
    get: (name) => parameters.get(name) ?? "",
    change(values, options) {
      // The router's copy can be a render behind, when two filters change in quick succession.
      const current = Object.fromEntries(new URLSearchParams(location.search));
      setParameters(searchOf({ ...current, cursor: "", ...values }), options);
    },
  };
}

export function searchOf(values: Record<string, string | null>): string {
  const given = Object.entries(values).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export function turnsPath(endpoint: string, filters: Record<string, string | null> = {}): string {
  return `/endpoints/${endpoint}/turns${searchOf(filters)}`;
}

export function turnPath(turn: { endpoint: string | null; id: string }): string {
  return `/endpoints/${turn.endpoint}/turns/${turn.id}`;
}
