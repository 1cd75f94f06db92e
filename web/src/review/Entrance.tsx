import { useMutation, useQuery } from "@tanstack/react-query";
import { Link2Off, LockKeyhole } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { useLocation, useNavigate, useParams } from "react-router";
import { messageOf } from "../api/client";
import { Markdown } from "../chat/Markdown";
import { Button } from "../ui/Button";
import { textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { Card, Mark, useTitle } from "../ui/Layout";
import { Empty, ErrorNotice, ErrorState, Loading } from "../ui/States";
import { Frame } from "./Frame";
import { arrive, enter, keep, keepInvitation, kept, VISIT_KEY, VisitContext } from "./visit";

export function Door({ title, children }: { title: string; children: ReactNode }) {
  useTitle(title);
  return (
    <main className="centered review-door">
      <Card>
        <Mark size={36} />
        <h1>{title}</h1>
        {children}
      </Card>
    </main>
  );
}

/** Shows the app to whoever may review, and the way in to anyone else. */
export function Entrance() {
  const { name = "", queueId } = useParams();
  const { pathname, hash } = useLocation();
  const navigate = useNavigate();
  const [secret, invitation] = hash.slice(1).split(".");
  const { data, error, refetch } = useQuery({
    queryKey: [VISIT_KEY, name, secret || kept(name).secret],
    queryFn: () => {
      if (secret) keep(name, { secret });
      return arrive(name);
    },
    refetchOnWindowFocus: false,
  });
  const isInside = data?.is === "inside";
  useEffect(() => {
    if (queueId && invitation) keepInvitation(name, queueId, invitation);
    // Until then the secret stays, so that "open in browser" works from a mail app's own viewer.
    if (isInside && hash) navigate(pathname, { replace: true });
  }, [name, queueId, invitation, isInside, hash, pathname, navigate]);

  if (data?.is === "inside" && !hash) {
    return (
      <VisitContext value={data.visit}>
        <Frame key={data.visit.reviewer} />
      </VisitContext>
    );
  }
  const signIn = `/app/login?${new URLSearchParams({ next: `/review${pathname}` })}`;
  if (!data || isInside)
    return <main>{error ? <ErrorState error={error} retry={refetch} /> : <Loading />}</main>;
  return (
    <Door title={`Review ${name}`}>
      {data.is === "welcome" && <NameForm name={name} instructions={data.instructions} onEnter={refetch} />}
      {data.is === "refused" && (
        <Empty title="You have no access" icon={Link2Off}>
          {messageOf(data.error)}
        </Empty>
      )}
      {data.is === "needs sign-in" ? (
        <Empty title="Sign in to continue" icon={LockKeyhole}>
          {kept(name).secret
            ? "This agent acts for the person who asks, so it needs to know who you are."
            : "If you have no account, open the whole link that you were sent."}
          <a className="button primary" href={signIn}>
            Sign in
          </a>
        </Empty>
      ) : (
        <p className="muted small-text">
          Have an account? <a href={signIn}>Sign in</a>
        </p>
      )}
    </Door>
  );
}

interface NameFormProps {
  name: string;
  instructions: string;
  onEnter: () => Promise<unknown>;
}

function NameForm({ name, instructions, onEnter }: NameFormProps) {
  const entry = useMutation({
    mutationFn: async (guestName: string) => {
      keep(name, { token: (await enter(name, guestName)).token ?? undefined });
      await onEnter();
    },
  });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        entry.mutate(textIn(new FormData(event.currentTarget), "name"));
      }}
    >
      <p className="muted">You are invited to try this agent and say how well it answers.</p>
      {instructions && (
        <section className="review-instructions" aria-label="Instructions">
          <Markdown text={instructions} />
        </section>
      )}
      <TextField
        label="Your name"
        name="name"
        autoComplete="name"
        required
        maxLength={60}
        hint="The agent's owner sees it beside your conversations and ratings."
      />
      <ErrorNotice error={entry.error} />
      <Button type="submit" variant="primary" busy={entry.isPending}>
        Start reviewing
      </Button>
    </form>
  );
}
