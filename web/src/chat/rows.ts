/** The rows that `visualization_hints` describe. The hints hold none: they are in `custom_outputs` or the answer's table. */

import { asText, isObject, type Json, objectOf, objectsOf, stringOf } from "../api/json";
import { answerText } from "./items";
import type { Answer } from "./stream";

const DELIMITER_ROW = /^\s*\|?(\s*:?-+:?\s*\|)+\s*(:?-+:?\s*)?$/;
// Anything else, such as `1.234,5` or `1.2M`, might be misread, and so is not drawn.
const AMOUNT = /^[-+]?[$€£¥]?-?([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)? ?[%€]?$/;
// Other ways of writing a date are left as names: 03/04 is March to some and April to others.
const ISO_MOMENT = /^(\d{4}-\d\d)(-\d\d)?(?:[T ](\d\d:\d\d.*))?$/;
const NOT_ROWS = ["citations", "visualization_hints"];

/** The first set of rows that has all the wanted columns. */
export function rowsOf(answer: Answer, wanted: string[]): Json[] {
  const outputs = objectOf(answer.customOutputs);
  const given = Object.entries(outputs).filter(([name]) => !NOT_ROWS.includes(name));
  const places = [outputs, ...given.map(([, value]) => value), objectOf(outputs.visualization_hints).data];
  const candidates = [...places.map(asRows), ...markdownTables(answerText(answer.output))];
  return candidates.find((rows) => rows.length && wanted.every((name) => columnOf(rows, name))) ?? [];
}

/** The rows' own name for a column: a table's heading may be "Total cost" where the hint says `total_cost`. */
export function columnOf(rows: Json[], name: string): string | undefined {
  const columns = Object.keys(rows[0] ?? {});
  const loose = (text: string) => text.toLowerCase().replace(/[\s_-]/g, "");
  return columns.includes(name) ? name : columns.find((column) => loose(column) === loose(name));
}

export function amountOf(value: unknown): number | null {
  if (typeof value === "number") return value;
  const text = stringOf(value).trim().replace("−", "-");
  return AMOUNT.test(text) ? Number(text.replace(/[^\d.-]/g, "")) : null;
}

/** In milliseconds, or NaN. Without a zone it is the reader's time, so that a day stays the same day. */
export function momentOf(text: string): number {
  const [, month, day = "-01", time = "00:00"] = ISO_MOMENT.exec(text.trim()) ?? [];
  return month ? Date.parse(`${month}${day}T${time}`) : Number.NaN;
}

export function isBlank(value: unknown): boolean {
  return value == null || /^[\s–—-]*$/.test(asText(value));
}

function asRows(place: unknown): Json[] {
  if (!isObject(place)) return objectsOf(place);
  const rows = place.rows ?? place.data;
  if (!Array.isArray(rows) || !Array.isArray(place.columns) || !rows.every(Array.isArray))
    return objectsOf(rows);
  const names = place.columns.map((column) => stringOf(column, objectOf(column).name));
  return rows.map((cells) => named(names, cells));
}

function markdownTables(text: string): Json[][] {
  const lines = text.split("\n");
  return lines.flatMap((line, index) => {
    if (!DELIMITER_ROW.test(line)) return [];
    const names = cellsOf(lines[index - 1] ?? "");
    const rows: Json[] = [];
    for (let at = index + 1; isRow(lines[at]); at++) rows.push(named(names, cellsOf(lines[at] ?? "")));
    return [rows];
  });
}

function isRow(line = ""): boolean {
  return line.includes("|") && !DELIMITER_ROW.test(line);
}

function cellsOf(line: string): string[] {
  return line
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/)
    .map((cell) =>
      cell
        .replace(/\*\*|`/g, "")
        .replace(/\\([|$_])/g, "$1")
        .trim(),
    );
}

function named(names: string[], cells: unknown[]): Json {
  return Object.fromEntries(names.map((name, index) => [name, cells[index]]));
}
