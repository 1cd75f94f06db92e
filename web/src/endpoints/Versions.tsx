import { Columns2, SlidersHorizontal, Trash2, Undo2 } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { api, unwrap } from "../api/client";
import { Code } from "../ui/Code";
import { FormButton } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { Card } from "../ui/Layout";
import { Empty, Notice } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { Time } from "../ui/Time";
import { canManage, canQuery, type Endpoint, type Version } from "./queries";
import { describeShares, VersionState } from "./State";
import "./endpoints.css";

const COLUMNS: Column<Version>[] = [
  {
    header: "Version",
    cell: ({ name, model_name, model_version }) => (
      <>
        <strong>{name}</strong>
        {model_name && (
          <div className="muted small-text wide-only">
            {[model_name, model_version].filter(Boolean).join("/")}
          </div>
        )}
      </>
    ),
  },
  { header: "State", cell: (version) => <VersionState version={version} /> },
  {
    header: "Traffic",
    cell: ({ traffic }) => (
      <span className="share">
        <span className="share-bar wide-only">
          <span style={{ width: `${traffic}%` }} />
        </span>
        {traffic}%
      </span>
    ),
  },
  { header: "Workers", optional: true, cell: (version) => version.workers },
  { header: "Style", optional: true, cell: (version) => version.style ?? "–" },
  {
    header: "Created",
    optional: true,
    cell: (version) => (
      <>
        <Time at={version.created_at} /> <span className="muted">by {version.creator}</span>
      </>
    ),
  },
];

export function Versions({ endpoint }: { endpoint: Endpoint }) {
  const { name, earlier_traffic: earlier } = endpoint;
  const newestFirst = endpoint.versions.toReversed();
  const ready = newestFirst.filter((version) => version.state === "ready");
  // A failure that a later version has put right is only history.
  const troubled = newestFirst.filter(
    (version, index) => version.message && (index === 0 || version.traffic > 0),
  );
  const removal: Column<Version> = {
    header: "Actions",
    kind: "actions",
    cell: (version) => <DeleteVersion endpoint={endpoint} version={version} />,
  };
  const actions = (
    <>
      {ready.length > 1 && canQuery(endpoint) && (
        <Link
          className="button"
          to={`/playground?endpoint=${name}&version=${ready[1]?.name}&endpoint2=${name}&version2=${ready[0]?.name}`}
        >
          <Columns2 aria-hidden /> Compare
        </Link>
      )}
      {earlier && canManage(endpoint) && (
        <FormButton
          title="Roll back"
          action="Roll back"
          button={{ icon: Undo2 }}
          onSubmit={() =>
            unwrap(api.POST("/api/v1/endpoints/{name}/rollback", { params: { path: { name } } }))
          }
        >
          <p>
            The traffic returns to <strong>{describeShares(earlier)}</strong>. Turns under way finish where
            they began.
          </p>
        </FormButton>
      )}
      {ready.length > 1 && canManage(endpoint) && (
        <FormButton
          title="Change traffic"
          action="Save"
          button={{ icon: SlidersHorizontal, children: "Change traffic" }}
          onSubmit={(form) => {
            const shares = Object.fromEntries(
              [...form].map(([field, share]) => [field.replace("share:", ""), Number(share)]),
            );
            return unwrap(
              api.PUT("/api/v1/endpoints/{name}/traffic", { params: { path: { name } }, body: { shares } }),
            );
          }}
        >
          <Shares versions={ready} />
        </FormButton>
      )}
    </>
  );
  return (
    <Card flush title="Versions" actions={actions}>
      <Table
        label="Versions"
        columns={canManage(endpoint) ? [...COLUMNS, removal] : COLUMNS}
        rows={newestFirst}
        rowKey={(version) => version.name}
        empty={
          <Empty title="No versions">
            <Code text={`roadstead deploy agent.py --name ${name}`} />
          </Empty>
        }
      />
      {troubled.map((version) => (
        <div key={version.name} className="card-body stack tight trouble">
          <Notice tone="warn">
            {version.name} could not be started.{" "}
            <Link to={`/endpoints/${name}/logs?version=${version.name}`}>Read its logs</Link>
          </Notice>
          <Code wrap text={version.message} />
        </div>
      ))}
    </Card>
  );
}

function Shares({ versions }: { versions: Version[] }) {
  const [typed, setTyped] = useState<Record<string, string>>({});
  const shareOf = (version: Version) => typed[version.name] ?? String(version.traffic);
  const total = versions.reduce((sum, version) => sum + Number(shareOf(version)), 0);
  function change(version: Version, share: string) {
    const [other, ...more] = versions.filter((one) => one !== version);
    const rest = other && !more.length ? { [other.name]: String(Math.max(0, 100 - Number(share))) } : {};
    setTyped({ ...typed, ...rest, [version.name]: share });
  }
  return (
    <>
      {versions.map((version) => (
        <TextField
          key={version.name}
          label={`${version.name} (%)`}
          name={`share:${version.name}`}
          type="number"
          min={0}
          max={100}
          value={shareOf(version)}
          onChange={(event) => change(version, event.target.value)}
        />
      ))}
      <p role="status" className={total === 100 ? "field-hint" : "field-error"}>
        {total === 100 ? "A conversation stays with one version." : `These add up to ${total}%, not 100%.`}
      </p>
    </>
  );
}

function DeleteVersion({ endpoint, version }: { endpoint: Endpoint; version: Version }) {
  const path = { name: endpoint.name, version: version.name };
  const hasHeir = endpoint.versions.some((other) => other !== version && other.state === "ready");
  return (
    <FormButton
      danger
      title={`Delete ${version.name}`}
      action="Delete"
      button={{ variant: "ghost", small: true, icon: Trash2, label: `Delete ${version.name}` }}
      onSubmit={() => unwrap(api.DELETE("/api/v1/endpoints/{name}/versions/{version}", { params: { path } }))}
    >
      <p>You will not be able to roll back to it. Its turns stay.</p>
      {version.traffic > 0 && (
        <Notice tone="warn">
          {hasHeir
            ? `Its ${version.traffic}% of the traffic goes to the other versions.`
            : "No other version is ready, so the endpoint will stop answering."}
        </Notice>
      )}
    </FormButton>
  );
}
