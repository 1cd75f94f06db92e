import { useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";
import { useSearchParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { CopyButton } from "../ui/Button";
import { Checkbox, Select, TextField } from "../ui/Field";
import { Card } from "../ui/Layout";
import { Empty, Loaded } from "../ui/States";
import { Segmented } from "../ui/Tabs";
import { useEndpoint } from "./queries";
import "./endpoints.css";

const KINDS = { run: "Output", build: "Build" };
const POLL_MS = 1000;
const KEPT_CHARS = 300_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes begin with one.
const COLOUR_CODE = /\x1b\[[\d;]*m/g;

export function LogsPage() {
  const { name, versions } = useEndpoint();
  const [search, setSearch] = useSearchParams();
  const [isLive, setLive] = useState(true);
  const [wanted, setWanted] = useState("");
  const busiest = versions.toSorted((one, other) => one.traffic - other.traffic).at(-1);
  const version = search.get("version") ?? busiest?.name ?? "";
  const kind = search.get("kind") === "build" ? "build" : "run";
  const query = useQuery({
    queryKey: ["logs", name, version, kind],
    queryFn: async ({ client, queryKey }): Promise<Schemas["LogText"]> => {
      const before = client.getQueryData<Schemas["LogText"]>(queryKey);
      const params = { path: { name, version }, query: { kind, offset: before?.offset } } as const;
      const added = await unwrap(api.GET("/api/v1/endpoints/{name}/versions/{version}/logs", { params }));
      return { offset: added.offset, text: ((before?.text ?? "") + added.text).slice(-KEPT_CHARS) };
    },
    enabled: version !== "",
    refetchInterval: isLive && POLL_MS,
    refetchOnWindowFocus: isLive,
    gcTime: 0,
  });
  if (!version) return <Empty title="No version has run" icon={ScrollText} />;
  const text = (query.data?.text ?? "")
    .replace(COLOUR_CODE, "")
    .split("\n")
    .filter((line) => line.toLowerCase().includes(wanted.toLowerCase()))
    .join("\n");
  return (
    <Card flush>
      <div className="card-head">
        <Select
          label="Version"
          hideLabel
          value={version}
          onChange={(event) => setSearch({ version: event.target.value, kind })}
        >
          {versions.toReversed().map((one) => (
            <option key={one.name}>{one.name}</option>
          ))}
        </Select>
        <Segmented
          label="Log"
          options={KINDS}
          value={kind}
          onChange={(next) => setSearch({ version, kind: next })}
        />
        <div className="grow">
          <TextField
            label="Filter lines"
            hideLabel
            type="search"
            placeholder="Filter lines"
            value={wanted}
            onChange={(event) => setWanted(event.target.value)}
          />
        </div>
        <Checkbox label="Live" checked={isLive} onChange={(event) => setLive(event.target.checked)} />
        <CopyButton text={text} label="Copy the log" />
      </div>
      <Loaded query={query}>
        {() =>
          text ? (
            <Tail text={text} />
          ) : (
            <Empty title={wanted ? "No line matches" : "Nothing has been printed"} icon={ScrollText} />
          )
        }
      </Loaded>
    </Card>
  );
}

/** Stays at the end, unless the reader has scrolled up. */
function Tail({ text }: { text: string }) {
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  useLayoutEffect(() => {
    if (text && follows.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);
  return (
    <pre
      ref={box}
      className="log pre-wrap"
      role="log"
      aria-label="Log lines"
      aria-live="off"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        follows.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {text}
    </pre>
  );
}
