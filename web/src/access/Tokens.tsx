/** Tokens and OAuth clients. A secret is shown once. */

import { useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import { useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { useMe } from "../console/session";
import { Button } from "../ui/Button";
import { Code } from "../ui/Code";
import { Dialog, FormButton, textIn } from "../ui/Dialog";
import { Select, TextField } from "../ui/Field";
import { ADD, List, RemoveButton } from "../ui/List";
import { Empty, Notice } from "../ui/States";
import type { Column } from "../ui/Table";
import { Time } from "../ui/Time";

const DAY_SECONDS = 86_400;
const MADE_WITH_IT = (
  <Select label="Tokens and clients made with it" name="made_with_it">
    <option value="">Revoke them, but ask if they may be needed</option>
    <option value="revoke">Revoke them all, as after a leak</option>
    <option value="keep">Keep them</option>
  </Select>
);
const choiceIn = (form: FormData) => ({
  made_with_it: (textIn(form, "made_with_it") || null) as "revoke" | "keep" | null,
});
const SHARED_COLUMNS: Column<{ user: string; comment: string; created_at: number }>[] = [
  { header: "User", cell: (row) => <strong className="pre-wrap">{row.user}</strong> },
  { header: "Comment", cell: (row) => row.comment || "–" },
  { header: "Created", optional: true, cell: (row) => <Time at={row.created_at} /> },
];

export function Tokens() {
  const me = useMe();
  const query = useQuery({ queryKey: ["tokens"], queryFn: () => unwrap(api.GET("/api/v1/tokens")) });
  const [made, setMade] = useState<Schemas["NewToken"]>();
  function create(form: FormData) {
    const body = {
      user: textIn(form, "user") || null,
      comment: textIn(form, "comment"),
      lifetime_seconds: Number(form.get("days")) * DAY_SECONDS || null,
    };
    return unwrap(api.POST("/api/v1/tokens", { body }));
  }
  return (
    <>
      <List
        title="Tokens"
        description="A token calls the API, and signs in to this console, as its user."
        query={query}
        rowKey={(token) => token.id}
        empty={<Empty title="No tokens" icon={KeyRound} />}
        actions={
          <FormButton
            title="New token"
            action="Create"
            button={{ ...ADD, children: "New token" }}
            onSubmit={create}
            onDone={setMade}
          >
            {me.is_admin && (
              <TextField
                label="User"
                name="user"
                required
                defaultValue={me.name}
                hint="A new name makes a new user."
              />
            )}
            <TextField label="Comment" name="comment" maxLength={200} placeholder="What it is for" />
            <Select label="Expires" name="days" defaultValue={90}>
              {[7, 30, 90, 365].map((days) => (
                <option key={days} value={days}>
                  In {days} days
                </option>
              ))}
              <option value="">Never</option>
            </Select>
          </FormButton>
        }
        columns={[
          ...SHARED_COLUMNS,
          {
            header: "Expires",
            cell: (token) => (token.expires_at ? <Time at={token.expires_at} /> : "Never"),
          },
          { header: "Id", optional: true, cell: (token) => <code className="muted">{token.id}</code> },
          {
            header: "Actions",
            kind: "actions",
            cell: ({ id, user }) => (
              <RemoveButton
                action="Revoke"
                what={`a token of ${user}`}
                fields={MADE_WITH_IT}
                onSubmit={(form) =>
                  unwrap(
                    api.DELETE("/api/v1/tokens/{token_id}", {
                      params: { path: { token_id: id }, query: choiceIn(form) },
                    }),
                  )
                }
              >
                It stops working at once, and so do the browser sessions that were started with it.
              </RemoveButton>
            ),
          },
        ]}
      />
      {made && (
        <Secrets
          title={`Token for ${made.user}`}
          values={{ Token: made.token }}
          onClose={() => setMade(undefined)}
        />
      )}
    </>
  );
}

export function Clients() {
  const query = useQuery({ queryKey: ["clients"], queryFn: () => unwrap(api.GET("/api/v1/oauth-clients")) });
  const [made, setMade] = useState<Schemas["NewOAuthClient"]>();
  const create = (form: FormData) =>
    unwrap(
      api.POST("/api/v1/oauth-clients", {
        body: { user: textIn(form, "user"), comment: textIn(form, "comment") },
      }),
    );
  return (
    <>
      <List
        title="OAuth clients"
        description="A client id and secret act as a user, with that user's grants."
        query={query}
        rowKey={(client) => client.client_id}
        empty={
          <Empty title="No clients" icon={KeyRound}>
            Make one for an app that signs in with client credentials.
          </Empty>
        }
        actions={
          <FormButton
            title="New client"
            action="Create"
            button={{ ...ADD, children: "New client" }}
            onSubmit={create}
            onDone={setMade}
          >
            <TextField label="User" name="user" required hint="A new name makes a new user." />
            <TextField label="Comment" name="comment" maxLength={200} placeholder="What it is for" />
          </FormButton>
        }
        columns={[
          ...SHARED_COLUMNS,
          {
            header: "Client id",
            optional: true,
            cell: (client) => <code className="muted">{client.client_id}</code>,
          },
          {
            header: "Actions",
            kind: "actions",
            cell: ({ client_id, user }) => (
              <RemoveButton
                action="Revoke"
                what={`a client of ${user}`}
                fields={MADE_WITH_IT}
                onSubmit={(form) =>
                  unwrap(
                    api.DELETE("/api/v1/oauth-clients/{client_id}", {
                      params: { path: { client_id }, query: choiceIn(form) },
                    }),
                  )
                }
              >
                Its id and secret stop working at once.
              </RemoveButton>
            ),
          },
        ]}
      />
      {made && (
        <Secrets
          title={`Client for ${made.user}`}
          values={{ "Client id": made.client_id, Secret: made.client_secret }}
          onClose={() => setMade(undefined)}
        />
      )}
    </>
  );
}

function Secrets({
  title,
  values,
  onClose,
}: {
  title: string;
  values: Record<string, string>;
  onClose: () => void;
}) {
  return (
    <Dialog isOnlyChance title={title} onClose={onClose}>
      <Notice tone="warn">Copy it now. It will not be shown again.</Notice>
      {Object.entries(values).map(([name, text]) => (
        <div key={name} className="stack tight">
          <h3>{name}</h3>
          <Code wrap text={text} label={`Copy the ${name.toLowerCase()}`} />
        </div>
      ))}
      <div className="row end">
        <Button variant="primary" onClick={onClose}>
          Done
        </Button>
      </div>
    </Dialog>
  );
}
