import { BookOpen, ListChecks, LogOut, Menu, SquarePen, X } from "lucide-react";
import { useRef, useState } from "react";
import { Link, NavLink, Outlet, useLocation } from "react-router";
import { Markdown } from "../chat/Markdown";
import { Button } from "../ui/Button";
import { Dialog, FormDialog } from "../ui/Dialog";
import { Mark } from "../ui/Layout";
import { Boundary, ErrorNotice } from "../ui/States";
import { isGuest, ReviewerName } from "./ReviewerName";
import { keep, useAssignedQueues, useHome, useVisit } from "./visit";

/** The bar and the menu around every page. On a phone the open menu takes the page's place. */
export function Frame() {
  const { name, reviewer } = useVisit();
  const { key } = useLocation();
  const instructions = useHome().data?.instructions;
  // Any link changes the key, and so closes the menu.
  const [menuOpenAt, setMenuOpenAt] = useState<string>();
  const [dialog, setDialog] = useState<"instructions" | "leave">();
  const content = useRef<HTMLElement>(null);
  const isMenuOpen = menuOpenAt === key;
  const close = () => setDialog(undefined);
  return (
    <div className={isMenuOpen ? "review menu-open" : "review"}>
      <header className="review-bar">
        <Button className="review-skip" onClick={() => content.current?.focus()}>
          Skip to content
        </Button>
        <Button
          className="review-menu-button"
          variant="ghost"
          icon={isMenuOpen ? X : Menu}
          label="Menu"
          aria-expanded={isMenuOpen}
          onClick={() => setMenuOpenAt(isMenuOpen ? undefined : key)}
        />
        <Mark />
        <h1 className="grow truncate">{name}</h1>
        {instructions && (
          <Button variant="ghost" icon={BookOpen} onClick={() => setDialog("instructions")}>
            Instructions
          </Button>
        )}
      </header>
      <nav className="review-menu" aria-label="Review">
        <Link className="button" to={`/${name}`}>
          <SquarePen aria-hidden /> New conversation
        </Link>
        <Lists />
        <div className="review-account">
          <ReviewerName name={reviewer} />
          {isGuest(reviewer) && (
            <Button variant="ghost" small icon={LogOut} label="Leave" onClick={() => setDialog("leave")} />
          )}
        </div>
      </nav>
      <main ref={content} tabIndex={-1}>
        <Boundary>
          <Outlet />
        </Boundary>
      </main>
      {dialog === "instructions" && (
        <Dialog wide title="Instructions" onClose={close}>
          <Markdown text={instructions ?? ""} />
        </Dialog>
      )}
      {dialog === "leave" && (
        <FormDialog
          title="Leave this review?"
          action="Leave"
          onClose={close}
          onSubmit={async () => keep(name, { token: undefined })}
          onDone={() => location.assign(`/review/${name}`)}
        >
          <p>Your ratings stay with the owner, but you will not be able to reopen your conversations.</p>
        </FormDialog>
      )}
    </div>
  );
}

function Lists() {
  const { name } = useVisit();
  const home = useHome();
  const queues = useAssignedQueues();
  return (
    <div className="review-lists">
      <ErrorNotice error={home.error ?? queues.error} />
      {!!queues.data?.length && <h2>Queues</h2>}
      {queues.data?.map(({ id, name: title, items }) => (
        <NavLink key={id} to={`/${name}/queues/${id}`}>
          <ListChecks aria-hidden />
          <span className="grow truncate">{title}</span>
          <span className="small-text">
            {items.filter((item) => item.is_done).length}/{items.length}
          </span>
        </NavLink>
      ))}
      <h2>Conversations</h2>
      {home.data?.conversations.map(({ id, title }) => (
        <NavLink key={id} to={`/${name}/conversations/${id}`}>
          <span className="truncate" dir="auto">
            {title}
          </span>
        </NavLink>
      ))}
      {home.data?.conversations.length === 0 && <p className="muted small-text">Yours will be kept here.</p>}
    </div>
  );
}
