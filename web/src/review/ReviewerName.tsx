import { Badge } from "../ui/Layout";
import "./shared.css";

const GUEST = /^guest:(.*)#[0-9a-f]+$/s;

export function isGuest(name: string): boolean {
  return GUEST.test(name);
}

/** A guest chooses their own name, so it never shows without its badge. */
export function ReviewerName({ name }: { name: string }) {
  return (
    <span className="reviewer-name" title={name}>
      <bdi className="truncate">{GUEST.exec(name)?.[1] ?? name}</bdi>
      {isGuest(name) && <Badge>Guest</Badge>}
    </span>
  );
}
