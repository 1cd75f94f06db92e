import { Trash2 } from "lucide-react";
import { useNavigate } from "react-router";
import { LEVELS } from "../access/levels";
import { api, unwrap } from "../api/client";
import { CopyButton } from "../ui/Button";
import { Copyable } from "../ui/Code";
import { FormButton, textIn } from "../ui/Dialog";
import { Checkbox, TextField } from "../ui/Field";
import { Card, Facts } from "../ui/Layout";
import { Time } from "../ui/Time";
import { CallCode } from "./CallCode";
import { canManage, type Endpoint, exampleOf, invocationsPath, useEndpoint } from "./queries";
import { Versions } from "./Versions";

const EXAMPLE = { input: "Hello!" };

export function OverviewPage() {
  const endpoint = useEndpoint();
  return (
    <>
      <Versions endpoint={endpoint} />
      <div className="grid overview">
        <Card title="Call it">
          <CallCode path={invocationsPath(endpoint.name)} body={exampleOf(endpoint) ?? EXAMPLE} />
          <Facts
            facts={{
              "OpenAI base URL": <Copyable text={`${location.origin}/v1`} label="Copy the base URL" />,
              "OpenAI model": <Copyable text={endpoint.name} label="Copy the name" />,
            }}
          />
        </Card>
        <Card title="Details" actions={canManage(endpoint) && <DeleteEndpoint endpoint={endpoint} />}>
          <Details endpoint={endpoint} />
        </Card>
      </div>
    </>
  );
}

function Details({ endpoint }: { endpoint: Endpoint }) {
  const serving = endpoint.versions.filter((version) => version.traffic > 0);
  const lines = (texts: string[]) =>
    texts.length > 0 &&
    [...new Set(texts)].map((text) => (
      <div key={text} className="mono">
        {text}
      </div>
    ));
  return (
    <Facts
      facts={{
        Created: (
          <>
            <Time at={endpoint.created_at} /> by {endpoint.creator}
          </>
        ),
        "Your access": endpoint.level && LEVELS[endpoint.level],
        "Acts as": serving.some((version) => version.scopes)
          ? "Its caller, or its service principal"
          : "Its service principal",
        Resources: lines(serving.flatMap((version) => version.resources)),
        Tables: lines(endpoint.tables),
        Tags: lines(Object.entries(endpoint.tags).map(([key, value]) => `${key}=${value}`)),
        "Review app": endpoint.review_app_url && (
          <span className="row">
            <a href={endpoint.review_app_url} target="_blank" rel="noreferrer">
              Open
            </a>
            <CopyButton text={endpoint.review_app_url} label="Copy the review link" />
          </span>
        ),
      }}
    />
  );
}

function DeleteEndpoint({ endpoint: { name } }: { endpoint: Endpoint }) {
  const navigate = useNavigate();
  async function remove(form: FormData) {
    if (textIn(form, "name") !== name) throw new Error(`Type ${name} to confirm.`);
    const params = { path: { name }, query: { delete_logs: form.has("logs") } };
    await unwrap(api.DELETE("/api/v1/endpoints/{name}", { params }));
    navigate("/endpoints");
  }
  return (
    <FormButton
      danger
      title={`Delete ${name}`}
      action="Delete"
      button={{ icon: Trash2, small: true, children: "Delete endpoint" }}
      onSubmit={remove}
    >
      <p>It stops answering, and its versions, grants and review link go with it. This cannot be undone.</p>
      <TextField label="Type its name to confirm" name="name" required autoComplete="off" />
      <Checkbox label="Also erase its turns, traces and feedback" name="logs" />
    </FormButton>
  );
}
