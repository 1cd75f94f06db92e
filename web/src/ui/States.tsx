import type { UseQueryResult } from "@tanstack/react-query";
import { CircleAlert, Inbox, Lock, type LucideIcon, SearchX } from "lucide-react";
import { Component, type ReactNode, Suspense } from "react";
import { hasStatus, messageOf } from "../api/client";
import { Button } from "./Button";

export function Empty({
  title,
  icon: Icon = Inbox,
  children,
}: {
  title: string;
  icon?: LucideIcon;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <span className="empty-icon">
        <Icon aria-hidden />
      </span>
      <p className="empty-title">{title}</p>
      {children && <div className="empty-body">{children}</div>}
    </div>
  );
}

export function Loading({ label = "Loading" }: { label?: string }) {
  return (
    <div className="loading" role="status">
      <span className="spinner" />
      {label}…
    </div>
  );
}

export function ErrorState({ error, retry }: { error: unknown; retry?: () => void }) {
  const [title, icon] = hasStatus(error, 403)
    ? ["You have no access to this", Lock]
    : hasStatus(error, 404)
      ? ["Not found", SearchX]
      : ["This could not be loaded", CircleAlert];
  return (
    <div role="alert">
      <Empty title={title} icon={icon}>
        <p>{messageOf(error)}</p>
        {retry && <Button onClick={retry}>Try again</Button>}
      </Empty>
    </div>
  );
}

export function Notice({
  tone = "info",
  children,
}: {
  tone?: "info" | "good" | "warn" | "bad";
  children: ReactNode;
}) {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      {children}
    </div>
  );
}

/** Nothing, while there is no error. */
export function ErrorNotice({ error }: { error: unknown }) {
  return error ? <Notice tone="bad">{messageOf(error)}</Notice> : null;
}

/** A query's data, or its loading or error state. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}) {
  // What was deleted or taken away must not stay on show.
  if (query.data === undefined || hasStatus(query.error, 403) || hasStatus(query.error, 404)) {
    return query.error ? <ErrorState error={query.error} retry={() => query.refetch()} /> : <Loading />;
  }
  return (
    <>
      {query.error && <Notice tone="warn">This may be out of date. {messageOf(query.error)}</Notice>}
      {children(query.data)}
    </>
  );
}

/** Keeps a part that is still loading, or that fails to draw, from blanking the page. */
export class Boundary extends Component<{ children: ReactNode; fallback?: ReactNode }, { error: unknown }> {
  state = { error: null };

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  render() {
    if (!this.state.error) return <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
    return this.props.fallback ?? <ErrorState error={this.state.error} retry={() => location.reload()} />;
  }
}
