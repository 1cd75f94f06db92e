/** The parts of a page that lists things, and adds and removes them. */

import type { UseQueryResult } from "@tanstack/react-query";
import { Plus, Trash2 } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { FormButton } from "./Dialog";
import { Card } from "./Layout";
import { Loaded } from "./States";
import { type Column, Table } from "./Table";

export const ADD = { variant: "primary", icon: Plus } as const;

interface ListProps<Row> extends Pick<ComponentProps<typeof Card>, "description" | "actions"> {
  title: string;
  query: UseQueryResult<Row[]>;
  columns: Column<Row>[];
  rowKey: (row: Row) => string | number;
  empty?: ReactNode;
}

export function List<Row>({ title, description, actions, query, ...table }: ListProps<Row>) {
  return (
    <Card flush {...{ title, description, actions }}>
      <Loaded query={query}>{(rows) => <Table label={title} rows={rows} {...table} />}</Loaded>
    </Card>
  );
}

interface RemoveProps {
  /** A verb, such as "Revoke". */
  action?: string;
  what: string;
  onSubmit: (form: FormData) => Promise<unknown>;
  /** What follows from it. */
  children: ReactNode;
  /** Choices that go with it. */
  fields?: ReactNode;
}

export function RemoveButton({ action = "Delete", what, onSubmit, children, fields }: RemoveProps) {
  const title = `${action} ${what}`;
  return (
    <FormButton
      danger
      {...{ title, action, onSubmit }}
      button={{ variant: "ghost", small: true, icon: Trash2, label: title }}
    >
      <p>{children}</p>
      {fields}
    </FormButton>
  );
}
