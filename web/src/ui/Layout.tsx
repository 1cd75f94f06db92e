import { type ReactNode, useEffect } from "react";
import mark from "./mark.svg";

export function Mark({ size = 24 }: { size?: number }) {
  return <img src={mark} alt="" width={size} height={size} />;
}

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Roadstead`;
  }, [title]);
}

interface Headed {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** A top-level page, with the only h1. */
export function Page({
  title,
  badge,
  above,
  description,
  actions,
  children,
}: Headed & { badge?: ReactNode; above?: ReactNode }) {
  useTitle(title);
  return (
    <div className="page">
      <div className="page-head">
        <div className="grow">
          {above && <div className="page-above">{above}</div>}
          <div className="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

/** A bordered section. `flush` lets a table reach its edges. */
export function Card({
  title,
  description,
  actions,
  flush,
  children,
}: Partial<Headed> & { flush?: boolean }) {
  return (
    <section className="card">
      {(title || actions) && (
        <div className="card-head">
          <div className="grow">
            {title && <h2>{title}</h2>}
            {description && <p className="muted">{description}</p>}
          </div>
          {actions && <div className="row">{actions}</div>}
        </div>
      )}
      <div className={flush ? undefined : "card-body stack"}>{children}</div>
    </section>
  );
}

export type Tone = "neutral" | "info" | "good" | "warn" | "bad";

export function Badge({
  tone = "neutral",
  dot,
  children,
}: {
  tone?: Tone;
  dot?: boolean;
  children: ReactNode;
}) {
  return <span className={`badge ${tone}${dot ? " dot" : ""}`}>{children}</span>;
}

/** Names and their values. An absent value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Stat({ label, value, note }: { label: string; value: ReactNode; note?: ReactNode }) {
  return (
    <div className="stat">
      <span className="muted">{label}</span>
      <strong>{value}</strong>
      {note && <span className="muted small-text">{note}</span>}
    </div>
  );
}
