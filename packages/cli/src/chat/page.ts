import { counted, type FoldedSnapshot, type TranscriptItem } from "#core";
import { colors } from "../terminal/colors.ts";
import { freshnessWords, rescueWords, statusWords } from "../terminal/states.ts";
import { pasteable, safeLine } from "../terminal/text.ts";
import { formatTime } from "../terminal/time.ts";
import { contentText } from "./content.ts";
import { drawItem, gapBetween, indent, type Look, oneLine, paragraph } from "./item.ts";
import { drawRequest } from "./request.ts";

const { bold, dim, red, yellow } = colors;

/** The end of a chat as `show` prints it. What needs the reader, and how fresh it is, come last, where the eye is. */
export function drawChat(snapshot: FoldedSnapshot, look: Look): string {
  const { row, address, firstSeq, hasOlder, lastSeq, items, queued } = snapshot;
  const older =
    firstSeq === 0
      ? "This machine has no copy of its records."
      : `… ${counted(firstSeq - 1, "earlier record")}: afterseq export ${pasteable(address)} --format md`;
  const isAsked = (item: TranscriptItem): boolean =>
    item.kind === "request" && row.requests.some(({ requestId }) => requestId === item.requestId);
  const waiting = [
    ...queued.map(({ content }) => ({ label: "waits for this turn to end", content })),
    ...snapshot.outbox.map(({ id, state, reason, content }) => ({
      label:
        state === "queued"
          ? "queued until its host is back"
          : `held: ${safeLine(reason ?? "")} · afterseq outbox send|drop ${pasteable(id)}`,
      content,
    })),
  ];
  return [
    bold(safeLine(row.title ?? address)),
    hasOlder && dim(older),
    drawItems(
      items.filter((item) => !isAsked(item)),
      look,
    ) ||
      (!hasOlder && row.requests.length === 0 && dim("Nothing has been said yet.")),
    lastSeq > 0 && row.lastSeq > lastSeq && dim(`… ${counted(row.lastSeq - lastSeq, "later record")} not here yet`),
    ...row.requests.map((request) => drawRequest(address, request, look)),
    ...waiting.map(
      ({ label, content }) => `${yellow(`── ${label}`)}\n${paragraph(dim("❯"), contentText(content), look)}`,
    ),
    drawFooter(snapshot),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** Each subagent's items are gathered under its first. */
function drawItems(items: readonly TranscriptItem[], look: Look): string {
  const subagents = new Map<string, TranscriptItem[]>();
  const main: TranscriptItem[] = [];
  for (const item of items) {
    const group = item.subagent === undefined ? undefined : subagents.get(item.subagent);
    if (item.subagent !== undefined && !group) {
      const { seq, at, subagent } = item;
      subagents.set(subagent, item.kind === "subagent" ? [] : [item]);
      main.push(item.kind === "subagent" ? item : { seq, at, subagent, kind: "subagent", title: "begun earlier" });
    } else {
      (group ?? main).push(item);
    }
  }
  return joined(main, (item) => {
    const drawing = drawItem(item, look);
    return item.kind === "subagent" ? drawing + drawSubagent(subagents.get(item.subagent) ?? [], look) : drawing;
  });
}

function joined(items: readonly TranscriptItem[], draw: (item: TranscriptItem) => string | undefined): string {
  let text = "";
  let before: TranscriptItem | undefined;
  for (const item of items) {
    const drawing = draw(item);
    if (drawing === undefined) continue;
    text += gapBetween(before, item) + drawing;
    before = item;
  }
  return text;
}

function drawSubagent(items: readonly TranscriptItem[], look: Look): string {
  if (look.full) {
    const inner = { ...look, columns: look.columns && look.columns - 4 };
    return items.length > 0
      ? `\n${indent(
          joined(items, (item) => drawItem(item, inner)),
          dim("  │ "),
        )}`
      : "";
  }
  const tools = items.filter(({ kind }) => kind === "tool").length;
  const last = items.findLast((item) => item.kind === "message" && item.role === "agent");
  const said = last?.kind === "message" ? `\n  ${dim(oneLine(contentText(last.content), look, 2))}` : "";
  return `${tools > 0 ? dim(` · ${counted(tools, "tool call")}`) : ""}${said}`;
}

function drawFooter(snapshot: FoldedSnapshot): string {
  const { row, address, freshness, syncedAt } = snapshot;
  const { rescued, error } = row;
  const when = freshness === "stale" && syncedAt !== null ? dim(` (${formatTime(syncedAt)})`) : "";
  const facts = [
    safeLine(address),
    statusWords[row.status],
    counted(row.messageCount, "message"),
    freshnessWords(snapshot) + when,
  ];
  return [
    facts.join(dim(" · ")),
    rescued && yellow(`A rescued copy of ${safeLine(rescued.from)}: ${rescueWords[rescued.reason]}.`),
    error && red(safeLine(error.message)),
  ]
    .filter(Boolean)
    .join("\n");
}
