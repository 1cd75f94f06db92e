import { useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { heldQuery } from "../access/queries";
import type { Schemas } from "../api/client";

/** For a resource's managers only: a link to its grants, and then the children. */
export function Managing({
  collection,
  name,
  children,
}: Pick<Schemas["HeldResource"], "collection" | "name"> & { children: ReactNode }) {
  const held = useQuery(heldQuery).data?.find((one) => one.collection === collection && one.name === name);
  if (held?.level !== "CAN_MANAGE") return null;
  const label = `Grants on ${name}`;
  return (
    <>
      <Link
        className="button ghost small icon-only"
        to={`/access/grants?on=${collection}/${name}`}
        aria-label={label}
        title={label}
      >
        <KeyRound aria-hidden />
      </Link>
      {children}
    </>
  );
}
