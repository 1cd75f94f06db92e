import type { ReactNode } from "react";
import { useMe } from "../console/session";
import { FormButton, textIn } from "../ui/Dialog";
import { TextField } from "../ui/Field";
import { ADD } from "../ui/List";

interface NewServiceProps {
  noun: string;
  exampleUrl: string;
  existing?: { name: string }[];
  put: (name: string, body: { url: string; key: string | null }, form: FormData) => Promise<unknown>;
  children?: ReactNode;
}

/** Lets an admin name an outside service, by its address and key. */
export function NewService({ noun, exampleUrl, existing, put, children }: NewServiceProps) {
  if (!useMe().is_admin || !existing) return null;
  async function add(form: FormData) {
    const name = textIn(form, "name");
    // The route would replace it.
    if (existing?.some((known) => known.name === name))
      throw new Error(`The name ${name} is already in use.`);
    return put(name, { url: textIn(form, "url"), key: textIn(form, "key") || null }, form);
  }
  return (
    <FormButton
      title={`New ${noun}`}
      action="Add"
      button={{ ...ADD, children: `New ${noun}` }}
      onSubmit={add}
    >
      <TextField label="Name" name="name" required autoComplete="off" />
      <TextField label="URL" name="url" type="url" required placeholder={exampleUrl} />
      {children}
      <TextField
        label="Key"
        name="key"
        type="password"
        autoComplete="new-password"
        hint="Optional. It is stored encrypted and never shown again."
      />
    </FormButton>
  );
}
