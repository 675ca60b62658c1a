// A chat as a Markdown document. Chat text keeps its emphasis, lists and code. It cannot add HTML, an image or a link
// with a hidden target, and it stays inside the quote that says who wrote it.

import type { Row, TranscriptItem } from "#core";
import { safe, safeLine } from "../terminal/text.ts";
import { contentText, toolOutput, turnEndText, valueText } from "./content.ts";

const escapes: Record<string, string> = { "<": "&lt;", "&": "&amp;", "\\": "&#92;", "`": "&#96;", "[": "&#91;" };
const escapeAll = (text: string): string => text.replace(/[<&\\`[]/g, (mark) => escapes[mark] ?? "");
const literal = (text: string): string => escapeAll(text).replace(/[*_~|>]/g, "\\$&");

/** Renderers differ on where a code span ends, so one stays as it is only if it would be harmless outside one. */
function prose(line: string): string {
  return line.replace(/`([^`]+)`|[<&\\`[]/g, (match, code?: string) => {
    if (code === undefined) return escapeAll(match);
    return /[<[]/.test(code) ? `<code>${literal(code)}</code>` : match;
  });
}

function fenced(code: string, language = ""): string {
  const longest = (code.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${code}\n${fence}`;
}

const quoted = (text: string): string =>
  text
    .split("\n")
    .map((line) => (line ? `> ${line}` : ">"))
    .join("\n");

/** Code blocks are taken out and fenced anew, so that none is left open or ends where a renderer would not end it. */
function message(text: string): string {
  const out: string[] = [];
  let block: { fence: string; language: string; lines: string[] } | undefined;
  for (const line of safe(text).trim().split("\n")) {
    const [, fence, info = ""] = /^\s*(`{3,}|~{3,})(.*)$/s.exec(line) ?? [];
    if (block && fence?.startsWith(block.fence) && info.trim() === "") {
      out.push(fenced(block.lines.join("\n"), block.language));
      block = undefined;
    } else if (block) block.lines.push(line);
    else if (fence && !(fence.startsWith("`") && info.includes("`")))
      block = { fence, language: /^[\w+-]*/.exec(info.trim())?.[0] ?? "", lines: [] };
    else out.push(prose(line));
  }
  if (block) out.push(fenced(block.lines.join("\n"), block.language));
  return quoted(out.join("\n"));
}

const inline = (text: string): string => literal(safeLine(text));
const utc = (at: number): string => new Date(at).toISOString().replace(/T(.{5}).*/, " $1 UTC");

function itemMarkdown(item: TranscriptItem): (string | false | undefined)[] {
  const by = item.subagent === undefined ? "" : ` (subagent ${inline(item.subagent)})`;
  switch (item.kind) {
    case "message": {
      const text = contentText(item.content);
      const prompt = by ? `**Prompt**${by}` : `## Prompt, ${utc(item.at)}`;
      const heading = { user: prompt, agent: `**Reply**${by}`, thought: `**Thought**${by}` }[item.role];
      return text.trim() ? [heading, message(text)] : [];
    }
    case "tool": {
      const parts = [valueText(item.rawInput), toolOutput(item)].filter(Boolean).map((part) => fenced(safe(part)));
      return [`**Tool**${by}: ${inline(item.title)} (${inline(item.status.replace("_", " "))})`, ...parts];
    }
    case "plan":
      return [
        `**Plan**${by}`,
        item.entries.map((each) => `- [${each.status === "completed" ? "x" : " "}] ${inline(each.content)}`).join("\n"),
      ];
    case "request":
      return [`**Request**${by}: ${inline(item.title)} (${inline(item.answer ?? item.outcome)})`];
    case "turn-end": {
      const text = turnEndText(item);
      return [text && `**End**: ${inline(text)}`];
    }
    case "subagent":
      return [`**Subagent** ${inline(item.subagent)}: ${inline(item.title)}`];
    case "notice":
      return [`**Notice**${by}`, message(item.text), item.detail && message(item.detail)];
    case "event":
      return [
        `**Event**${by}: ${inline(item.type)}`,
        item.text === undefined ? fenced(safe(valueText(item.event)), "json") : message(item.text),
      ];
  }
}

export function markdownOf(items: readonly TranscriptItem[]): string {
  return items
    .flatMap(itemMarkdown)
    .map((part) => (part ? `\n${part}\n` : ""))
    .join("");
}

export function markdownHeading({ title, address, createdAt }: Row): string {
  return `# ${inline(title ?? address)}\n\nSession ${inline(address)}, begun ${utc(createdAt)}.\n`;
}

export const markdownNote = (text: string): string => `\n---\n\n${inline(text)}\n`;
