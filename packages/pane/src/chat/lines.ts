import type { SubagentItem, TranscriptItem } from "afterseq/client";

/** A subagent's work, which stays folded under one line. */
export interface SubagentLine {
  kind: "subagent";
  key: string;
  seq: number;
  title: string;
  steps: number;
}

export interface ItemLine {
  kind: "item";
  key: string;
  seq: number;
  item: Exclude<TranscriptItem, SubagentItem>;
}

/** One row of the timeline. */
export type Line = SubagentLine | ItemLine;

export const subagentKey = (subagent: string): string => `subagent ${subagent}`;

/** Lines for `items`, which are never changed, so that a long chat does not make them all anew each frame. */
const made = new WeakMap<TranscriptItem, ItemLine>();

function lineOf(item: ItemLine["item"]): ItemLine {
  const line = made.get(item) ?? { kind: "item", key: String(item.seq), seq: item.seq, item };
  made.set(item, line);
  return line;
}

/** `items` in order, with each subagent's gathered where it began. They are listed only if its key is in `open`. */
export function linesOf(items: readonly TranscriptItem[], open: ReadonlySet<string>): Line[] {
  const top: Line[] = [];
  const groups = new Map<string, { line: SubagentLine; members: Line[] }>();
  for (const item of items) {
    if (item.kind !== "subagent" && item.subagent === undefined) {
      top.push(lineOf(item));
      continue;
    }
    const key = subagentKey(item.subagent ?? "");
    let group = groups.get(key);
    if (!group) {
      group = { line: { kind: "subagent", key, seq: item.seq, title: "", steps: 0 }, members: [] };
      groups.set(key, group);
      top.push(group.line);
    }
    if (item.kind === "subagent") group.line.title = item.title;
    else group.line.steps = group.members.push(lineOf(item));
  }
  if (![...groups.keys()].some((key) => open.has(key))) return top;
  return top.flatMap((line) => (open.has(line.key) ? [line, ...(groups.get(line.key)?.members ?? [])] : line));
}
