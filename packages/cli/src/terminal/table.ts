import { stripVTControlCharacters } from "node:util";
import { colors } from "./colors.ts";

const narrow = /^[ -~]*$/;
const wide = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\p{Emoji_Presentation}]/gu;

/** About how many columns a terminal gives `text`. */
function widthOf(text: string): number {
  if (narrow.test(text)) return text.length;
  const plain = stripVTControlCharacters(text);
  return narrow.test(plain) ? plain.length : [...plain.replace(wide, "  ").replace(/\p{M}/gu, "")].length;
}

const gutter = "  ";

const widthsOf = (rows: string[][]): number[] =>
  (rows[0] ?? []).map((_, column) => rows.reduce((most, row) => Math.max(most, widthOf(row[column] ?? "")), 0));

/** Where one more column would begin in a table of `rows`. */
export const indentAfter = (rows: string[][]): number =>
  widthsOf(rows).reduce((sum, width) => sum + width + gutter.length, 0);

/** Aligns cells, which are already safe and may be coloured, under a `head` that may be empty. */
export function table(head: string[], rows: string[][], { right = [] }: { right?: number[] } = {}): string {
  const all = head.length > 0 ? [head.map(colors.dim), ...rows] : rows;
  const widths = widthsOf(all);
  const pad = (cell: string, column: number): string => {
    const gap = " ".repeat((widths[column] ?? 0) - widthOf(cell));
    return right.includes(column) ? gap + cell : cell + gap;
  };
  return all.map((row) => row.map(pad).join(gutter).trimEnd()).join("\n");
}
