import { useMutation, useQuery } from "@tanstack/react-query";
import { Boxes, FlaskConical, KeyRound, LogOut, MessagesSquare, Server } from "lucide-react";
import { Link, Navigate, NavLink, Outlet, useLocation } from "react-router";
import { api, hasStatus, unwrap } from "../api/client";
import { Button } from "../ui/Button";
import { Mark } from "../ui/Layout";
import { Boundary, ErrorNotice, ErrorState, Loading } from "../ui/States";
import { MeContext, meQuery } from "./session";
import "./shell.css";

const SECTIONS = [
  { to: "/playground", label: "Playground", icon: MessagesSquare },
  { to: "/endpoints", label: "Endpoints", icon: Server },
  { to: "/evaluation", label: "Evaluation", icon: FlaskConical },
  { to: "/resources", label: "Resources", icon: Boxes },
  { to: "/access", label: "Access", icon: KeyRound },
];

export function Shell() {
  const { pathname, search } = useLocation();
  const { data: me, error, refetch } = useQuery(meQuery);
  const signOut = useMutation({
    mutationFn: () => unwrap(api.DELETE("/api/v1/session")),
    // Loading a page drops everything that this user had fetched.
    onSuccess: () => location.assign("/app/login"),
  });
  // A guest of the review app has a session too, but no place here.
  if (hasStatus(error, 401) || hasStatus(error, 403)) {
    return <Navigate replace to={`/login?${new URLSearchParams({ next: `/app${pathname}${search}` })}`} />;
  }
  if (!me) return <main>{error ? <ErrorState error={error} retry={refetch} /> : <Loading />}</main>;
  return (
    <MeContext value={me}>
      <div className="shell">
        <header className="sidebar">
          <a className="skip-link button" href="#content">
            Skip to content
          </a>
          <Link className="brand" to="/">
            <Mark /> Roadstead
          </Link>
          <nav aria-label="Main">
            {SECTIONS.map(({ to, label, icon: Icon }) => (
              <NavLink key={to} to={to}>
                <Icon aria-hidden /> {label}
              </NavLink>
            ))}
          </nav>
          <div className="account">
            <span className="avatar" aria-hidden>
              {[...me.name][0]}
            </span>
            <span className="grow truncate">{me.name}</span>
            <Button variant="ghost" small icon={LogOut} label="Sign out" onClick={() => signOut.mutate()} />
          </div>
        </header>
        <main id="content" tabIndex={-1}>
          <ErrorNotice error={signOut.error} />
          <Boundary key={pathname.split("/")[1]}>
            <Outlet />
          </Boundary>
        </main>
      </div>
    </MeContext>
  );
}
