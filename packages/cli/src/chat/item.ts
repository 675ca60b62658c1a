// Draws one item of a transcript for a terminal. Only our own marks stand in the margin, so no text can pass for another
// speaker's.

import { counted, headline, type MessageItem, type ToolItem, type TranscriptItem } from "#core";
import { colors } from "../terminal/colors.ts";
import { safe, safeLine } from "../terminal/text.ts";
import { formatTime } from "../terminal/time.ts";
import { contentText, toolOutput, turnEndText, valueText } from "./content.ts";

export interface Look {
  /** Unfold tool calls, thoughts and subagents. */
  full: boolean;
  /** The width to wrap at, on a terminal. */
  columns?: number | undefined;
}

const { bold, cyan, dim, green, magenta, red, yellow } = colors;

function wrap(line: string, width: number): string {
  if (line.length <= width) return line;
  // At spaces only, so that a long path or URL can still be copied whole.
  return line.replace(new RegExp(`(.{1,${width}}|\\S+)(?: |$)`, "gy"), "$1\n").replace(/\n$/, "");
}

/** Chat text behind a two-column margin, which `mark` fills on the first line. */
export function paragraph(
  mark: string,
  text: string,
  { columns }: Look,
  paint: (text: string) => string = String,
): string {
  const clean = safe(text).replace(/^\n+/, "").trimEnd();
  const width = Math.max(20, (columns ?? 0) - 2);
  const wrapped = columns ? clean.replace(/.+/g, (line) => wrap(line, width)) : clean;
  return wrapped
    .split("\n")
    .map((line, i) => (i === 0 ? `${mark} ${paint(line)}` : line && `  ${paint(line)}`))
    .join("\n");
}

export const indent = (text: string, margin = "  "): string => margin + text.replaceAll("\n", `\n${margin}`);

/** Chat text cut to what is left of one line. */
export function oneLine(text: string, { columns = 120 }: Look, usedColumns: number): string {
  return safeLine(headline(text, Math.max(20, (columns || 120) - usedColumns)));
}

export const messageMarks: Record<MessageItem["role"], string> = { user: cyan("❯"), agent: "●", thought: dim("∴") };

const promptHeading = (at: number): string => dim(`── ${formatTime(at)}`);

function drawMessage({ role, content, at, subagent }: MessageItem, look: Look): string | undefined {
  const text = contentText(content);
  if (text.trim() === "") return undefined;
  const mark = messageMarks[role];
  if (role === "agent") return paragraph(mark, text, look);
  if (role === "thought") return paragraph(mark, look.full ? text : oneLine(text, look, 2), look, dim);
  return `${subagent === undefined ? `${promptHeading(at)}\n` : ""}${paragraph(mark, text, look, bold)}`;
}

function drawTool(item: ToolItem, look: Look): string {
  const { status, title, rawInput } = item;
  const mark = status === "completed" ? green("✓") : status === "failed" ? red("✗") : yellow("…");
  const output = toolOutput(item);
  const detail = (text: string): string[] => (text ? [indent(paragraph(" ", text, look, dim))] : []);
  if (look.full) return [paragraph(mark, title, look), ...detail(valueText(rawInput)), ...detail(output)].join("\n");
  const lines = output ? output.split("\n").length : 0;
  const head = `${mark} ${oneLine(title, look, 18)}${lines > 1 ? dim(` · ${counted(lines, "line")}`) : ""}`;
  return status === "failed" && output ? `${head}\n  ${red(oneLine(output, look, 4))}` : head;
}

/** Undefined for an item that shows nothing. */
export function drawItem(item: TranscriptItem, look: Look): string | undefined {
  switch (item.kind) {
    case "message":
      return drawMessage(item, look);
    case "tool":
      return drawTool(item, look);
    case "plan":
      return (
        item.entries
          .map(({ content, status }) =>
            status === "completed"
              ? dim(`☑ ${oneLine(content, look, 2)}`)
              : `${status === "in_progress" ? yellow("☐") : "☐"} ${oneLine(content, look, 2)}`,
          )
          .join("\n") || undefined
      );
    case "request": {
      const outcome = item.outcome === "open" ? "waiting" : (item.answer ?? item.outcome);
      return `${yellow("?")} ${oneLine(item.title, look, 20)} ${dim(`→ ${oneLine(outcome, look, 20)}`)}`;
    }
    case "turn-end": {
      const text = turnEndText(item);
      const paint = item.reason === "error" ? red : yellow;
      return text && paragraph(paint("■"), text, look, paint);
    }
    case "subagent":
      return `${magenta("↳")} Subagent: ${oneLine(item.title, look, 32)}`;
    case "notice": {
      const paint = { info: dim, warning: yellow, error: red }[item.level];
      const text = look.full && item.detail ? `${item.text}\n${item.detail}` : item.text;
      return paragraph(paint(item.level === "info" ? "·" : "!"), text, look, paint);
    }
    case "event": {
      if (item.text !== undefined) return paragraph(dim("·"), item.text, look);
      const { type: _, ...rest } = item.event;
      const fields = Object.keys(rest).length > 0 ? ` ${JSON.stringify(rest)}` : "";
      return paragraph(dim("·"), look.full ? item.type + fields : oneLine(item.type + fields, look, 2), look, dim);
    }
  }
}

/** Messages stand apart. Tool calls, notices and the like are packed together. */
export function gapBetween(before: TranscriptItem | undefined, item: TranscriptItem): string {
  const apart = (each: TranscriptItem): boolean =>
    each.kind === "plan" || (each.kind === "message" && each.role !== "thought");
  return before === undefined ? "" : apart(before) || apart(item) ? "\n\n" : "\n";
}
