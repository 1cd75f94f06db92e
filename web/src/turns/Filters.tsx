import { useQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { api, unwrap } from "../api/client";
import { Button } from "../ui/Button";
import { Select, TextField } from "../ui/Field";
import type { Address } from "./address";
import { ORIGINS, OUTCOMES } from "./marks";
import { TimeRange } from "./TimeRange";

/** Named in the address as in the API. */
export const FILTERS = ["q", "status", "version", "user", "rating", "origin", "conversation"];

/** The origin that stands for all but evaluations and rehearsals, which is what the dashboard counts. */
export const REAL_TRAFFIC = "real";

const TYPING_PAUSE_MS = 300;

export function Filters({ endpoint, address }: { endpoint: string; address: Address }) {
  return (
    <search className="filters">
      <div className="filter-search">
        <Typed address={address} name="q" label="Search" placeholder="Search questions, answers and errors" />
      </div>
      <Choice address={address} name="status" label="Status" options={OUTCOMES} />
      <VersionChoice endpoint={endpoint} address={address} />
      <Choice
        address={address}
        name="rating"
        label="Rating"
        options={{ positive: "Rated good", negative: "Rated bad" }}
      />
      <Choice
        address={address}
        name="origin"
        label="Origin"
        options={{ [REAL_TRAFFIC]: "Real traffic", ...ORIGINS }}
      />
      <Typed address={address} name="user" label="User" placeholder="User" />
      <TimeRange address={address} />
      {address.get("conversation") && (
        <Button icon={X} className="filter-chip" onClick={() => address.change({ conversation: "" })}>
          <span className="truncate">Conversation {address.get("conversation")}</span>
        </Button>
      )}
    </search>
  );
}

export function VersionChoice({ endpoint, address }: { endpoint: string; address: Address }) {
  const versions = useQuery({
    queryKey: ["turns", endpoint, "versions"],
    queryFn: () =>
      unwrap(api.GET("/api/v1/endpoints/{name}/turn-versions", { params: { path: { name: endpoint } } })),
  });
  const versionNames = Object.fromEntries(versions.data?.toReversed().map(({ name }) => [name, name]) ?? []);
  return <Choice address={address} name="version" label="Version" options={versionNames} />;
}

interface FilterProps {
  address: Address;
  name: string;
  label: string;
}

function Choice({ address, name, label, options }: FilterProps & { options: Record<string, string> }) {
  const value = address.get(name);
  const offered = value && !Object.hasOwn(options, value) ? { ...options, [value]: value } : options;
  return (
    <Select
      hideLabel
      label={label}
      value={value}
      onChange={(event) => address.change({ [name]: event.target.value })}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {Object.entries(offered).map(([option, words]) => (
        <option key={option} value={option}>
          {words}
        </option>
      ))}
    </Select>
  );
}

/** Applied at a pause in typing, but not while a word is still being composed. */
function Typed({ address, name, label, placeholder }: FilterProps & { placeholder: string }) {
  const applied = address.get(name);
  const [draft, setDraft] = useState(applied);
  const [isComposing, setComposing] = useState(false);
  const sent = useRef(applied);
  useEffect(() => {
    // Only a change from elsewhere, such as the Back button, replaces what is being typed.
    if (applied !== sent.current) setDraft(applied);
    sent.current = applied;
  }, [applied]);
  const apply = useEffectEvent((words: string) => {
    if (words === sent.current) return;
    sent.current = words;
    address.change({ [name]: words }, { replace: applied !== "" });
  });
  useEffect(() => {
    if (isComposing) return;
    const timer = setTimeout(() => apply(draft.trim()), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [draft, isComposing]);
  return (
    <TextField
      hideLabel
      type="search"
      maxLength={500}
      {...{ label, placeholder }}
      value={draft}
      onChange={(event) => setDraft(event.target.value)}
      onCompositionStart={() => setComposing(true)}
      onCompositionEnd={() => setComposing(false)}
    />
  );
}
