import { useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { useLocation } from "react-router";
import { api, type Schemas, unwrap } from "../api/client";
import { Button } from "../ui/Button";
import { textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { Card, Mark, useTitle } from "../ui/Layout";
import { ErrorNotice } from "../ui/States";

/** Only our own pages, so that a link cannot make a sign-in end on another site. */
function ownPage(wanted: string | null): string {
  return wanted && /^\/(app|review)([/?][!-~]*)?$/.test(wanted) && !/\/(\.|%2e){2}/i.test(wanted)
    ? wanted
    : "/app/";
}

export function SignInPage() {
  useTitle("Sign in");
  const { search, key, hash } = useLocation();
  const next = ownPage(new URLSearchParams(search).get("next"));
  const ways = useQuery({ queryKey: ["sign-in"], queryFn: () => unwrap(api.GET("/api/v1/sign-in")) });
  const { mutate, error, isPending, isSuccess } = useMutation({
    mutationFn: (body: Schemas["SignIn"]) => unwrap(api.POST("/api/v1/session", { body })),
    onSuccess: () => location.replace(next),
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: a link may be pasted while this page is open.
  useEffect(() => {
    const code = location.hash.slice(1);
    if (!code) return;
    history.replaceState(history.state, "", location.pathname + location.search);
    mutate({ code });
  }, [mutate, key, hash]);
  return (
    <main className="centered sign-in">
      <Card>
        <Mark size={36} />
        <h1>Sign in to Roadstead</h1>
        {ways.data?.oidc_url && (
          <a className="button primary" href={`${ways.data.oidc_url}?${new URLSearchParams({ next })}`}>
            Continue with single sign-on
          </a>
        )}
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            mutate({ token: textIn(new FormData(event.currentTarget), "token") });
          }}
        >
          <TextField
            label="Token"
            name="token"
            type="password"
            autoComplete="current-password"
            required
            hint="Paste your token, or open the login link that the server printed when it started."
          />
          <ErrorNotice error={error} />
          <Button
            type="submit"
            variant={ways.data?.oidc_url ? "plain" : "primary"}
            busy={isPending || isSuccess}
          >
            Sign in
          </Button>
        </form>
      </Card>
    </main>
  );
}
