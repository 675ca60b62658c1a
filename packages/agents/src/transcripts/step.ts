// What the formats have in common. A format turns lines into steps and knows nothing of the journal; the ledger
// decides which steps are new, and makes events of them.

import * as v from "valibot";
import { type ChatEvent, type ContentBlock, Count, headline, Time } from "#core";
import type { JsonObject } from "./line.ts";
import { leftOutOf } from "./long-line.ts";

export type Step =
  /** `at` is for a prompt that only a later line showed to be one. */
  | { type: "prompt"; promptId: string; content: ContentBlock[]; at?: number }
  /** Ends that turn, if it is still open. Without a reason, the ledger goes by whether the agent had replied. */
  | { type: "end"; promptId: string | undefined; reason?: string; error?: string }
  /** A title that was not `chosen` is used only until there is another. */
  | { type: "title"; title: string; chosen: boolean }
  | ChatEvent<"agent.update" | "subagent.started" | "usage.reported" | "context.compacted" | "notice">;

/** What one line says. */
export interface Entry {
  /** Names the line by its content, so that it is known again in any copy of the file. */
  mark: number;
  at: number;
  steps: Step[];
  /** Why a part of the line is not among them. */
  problem?: string | undefined;
}

/** Reads one file's lines, in order. */
export interface Format {
  /** Undefined for a line that says nothing of the chat. Throws for a known kind of line in the wrong shape. */
  read(line: JsonObject): Entry | undefined;
}

/** Fields of a transcript come and go with its agent's releases, so a missing or odd one is no reason to skip a line. */
export const Text = v.fallback(v.optional(v.string()), undefined);
export const TokenCount = v.nullish(Count, 0);

export function timeOf(timestamp: unknown): number | undefined {
  const at = typeof timestamp === "string" ? Date.parse(timestamp) : timestamp;
  return v.is(Time, at) ? at : undefined;
}

export const stringOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

export const textBlock = (text: string): ContentBlock => ({ type: "text", text });

export function imageBlock(mimeType: string, data: string): ContentBlock {
  const size = leftOutOf(data);
  return size ? textBlock(`[An image of ${size} was left out: too big to import]`) : { type: "image", mimeType, data };
}

export function titleStep(text: string, chosen: boolean): Step[] {
  const title = headline(text, chosen ? 200 : 80);
  return title === "" ? [] : [{ type: "title", title, chosen }];
}

type Update = ChatEvent<"agent.update">["update"];

const updateStep = (update: Update, subagent?: string): Step => ({ type: "agent.update", update, subagent });

/** A transcript holds whole messages. `messageId` keeps one from being joined to the next, as chunks are. */
export function messageStep(
  kind: "agent_message" | "agent_thought" | "user_message",
  content: ContentBlock,
  messageId: string,
  subagent?: string,
): Step {
  return updateStep({ sessionUpdate: `${kind}_chunk`, content, messageId }, subagent);
}

/** A tool call as ACP describes one. */
export interface Tool {
  title: string;
  kind: "read" | "edit" | "delete" | "search" | "execute" | "think" | "fetch" | "switch_mode" | "other";
  rawInput?: unknown;
  content?: ContentBlock[];
  locations?: { path: string }[];
}

export function toolStep(toolCallId: string, tool: Tool, subagent?: string, status = "in_progress"): Step {
  const title = headline(tool.title, 200) || "Tool call";
  return updateStep({ sessionUpdate: "tool_call", toolCallId, ...tool, title, status }, subagent);
}

/** An update's content replaces the call's, so a result with no `output` leaves a diff in view. */
export function resultStep(toolCallId: string, failed: boolean, output: ContentBlock[], subagent?: string): Step {
  const content = output.length > 0 ? output.map((block) => ({ type: "content", content: block })) : undefined;
  const status = failed ? "failed" : "completed";
  return updateStep({ sessionUpdate: "tool_call_update", toolCallId, status, content }, subagent);
}

export function planStep(items: Iterable<{ content: string; status: string }>, subagent?: string): Step {
  const entries = Array.from(items, ({ content, status }) => ({ content, priority: "medium", status }));
  return updateStep({ sessionUpdate: "plan", entries }, subagent);
}

/** `path` as a title shows it: from the chat's folder, if it is in there. */
export function shortPath(path: string, cwd: string | undefined): string {
  return cwd && path.startsWith(cwd) && /[\\/]/.test(path.charAt(cwd.length)) ? path.slice(cwd.length + 1) : path;
}
