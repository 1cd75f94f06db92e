import { useQuery } from "@tanstack/react-query";
import { ScrollText } from "lucide-react";
import { useSearchParams } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { Button } from "../ui/Button";
import { textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { List } from "../ui/List";
import { Empty } from "../ui/States";
import type { Column } from "../ui/Table";
import { Time } from "../ui/Time";

const PAGE = 50;
const LONG_DIGEST = /([0-9a-f]{12})[0-9a-f]{52}/;
const COLUMNS: Column<Schemas["AuditEntry"]>[] = [
  { header: "When", cell: (entry) => <Time at={entry.at} /> },
  { header: "Actor", cell: (entry) => <strong>{entry.actor}</strong> },
  { header: "Action", cell: (entry) => entry.action },
  {
    header: "Target",
    cell: (entry) => (
      <span className="pre-wrap" title={entry.target}>
        {entry.target.replace(LONG_DIGEST, "$1…")}
      </span>
    ),
  },
  {
    header: "Details",
    optional: true,
    cell: ({ details }) => (
      <code className="muted pre-wrap">
        {Object.entries(details)
          .filter(([, value]) => value !== null)
          .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
          .join(" ")}
      </code>
    ),
  },
];

export function Audit() {
  const [search, setSearch] = useSearchParams();
  const [actor, target] = [search.get("actor") ?? "", search.get("target") ?? ""];
  const wanted = {
    actor: actor || undefined,
    target: target || undefined,
    before: Number(search.get("before")) || undefined,
    limit: PAGE,
  };
  const query = useQuery({
    queryKey: ["audit", wanted],
    queryFn: () => unwrap(api.GET("/api/v1/audit", { params: { query: wanted } })),
  });
  const last = query.data?.[PAGE - 1];
  return (
    <>
      <form
        key={`${actor}/${target}`}
        className="row bottom"
        onSubmit={(event) => {
          event.preventDefault();
          const form = new FormData(event.currentTarget);
          setSearch({ actor: textIn(form, "actor"), target: textIn(form, "target") });
        }}
      >
        <TextField label="Actor" name="actor" defaultValue={actor} placeholder="Anyone" size={8} />
        <TextField label="Target" name="target" defaultValue={target} placeholder="Anything" size={8} />
        <Button type="submit">Filter</Button>
      </form>
      <List
        title="Audit log"
        description="Every change, newest first."
        query={query}
        columns={COLUMNS}
        rowKey={(entry) => entry.seq}
        empty={<Empty title="No entries" icon={ScrollText} />}
      />
      <div className="row end">
        {wanted.before && <Button onClick={() => setSearch({ actor, target })}>Newest</Button>}
        {last && (
          <Button onClick={() => setSearch({ actor, target, before: String(last.seq) })}>Older</Button>
        )}
      </div>
    </>
  );
}
