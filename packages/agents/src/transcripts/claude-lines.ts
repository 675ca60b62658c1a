import * as v from "valibot";
import { type ContentBlock, isObject } from "#core";
import type { JsonObject } from "./line.ts";
import { imageBlock, stringOf, Text, TokenCount, textBlock } from "./step.ts";

const Content = v.union([v.string(), v.array(v.unknown())]);

export const Usage = v.object({
  input_tokens: TokenCount,
  output_tokens: TokenCount,
  cache_read_input_tokens: TokenCount,
  cache_creation_input_tokens: TokenCount,
  cache_creation: v.fallback(v.optional(v.object({ ephemeral_1h_input_tokens: TokenCount })), undefined),
});

export const AssistantLine = v.object({
  requestId: Text,
  message: v.object({ id: Text, model: Text, stop_reason: Text, content: Content, usage: v.optional(v.unknown()) }),
});
export type AssistantLine = v.InferOutput<typeof AssistantLine>;

export const UserLine = v.object({ message: v.object({ content: Content }) });

export const Todos = v.array(v.object({ content: v.string(), status: v.string() }));

/** A message's content, which may be a bare string, as blocks. */
export function blocksOf(content: unknown): JsonObject[] {
  if (typeof content === "string") return [textBlock(content)];
  return Array.isArray(content) ? content.filter(isObject) : [];
}

/** A block of a prompt or of a tool's result, as ACP has it. */
export function toContent(block: JsonObject): ContentBlock[] {
  if (typeof block.text === "string") return block.text === "" ? [] : [textBlock(block.text)];
  if (typeof block.tool_name === "string") return [textBlock(block.tool_name)];
  const source = isObject(block.source) ? block.source : block;
  const mimeType = stringOf(source.media_type) ?? "application/octet-stream";
  if (typeof source.url === "string") {
    return [{ type: "resource_link", uri: source.url, name: stringOf(block.title) ?? source.url }];
  }
  if (typeof source.data !== "string") return [];
  if (block.type === "image") return [imageBlock(mimeType, source.data)];
  return [textBlock(source.type === "text" ? source.data : `[A document (${mimeType}) was attached]`)];
}

const injected = /^\s*<(system-reminder|ide_[a-z_]+|local-command-caveat|user-prompt-submit-hook)>[\s\S]*?<\/\1>\s*/;

/** What the user wrote, without the context that Claude Code puts in front of it. */
export function withoutInjected(block: ContentBlock): ContentBlock[] {
  if (typeof block.text !== "string") return [block];
  let { text } = block;
  for (let found = injected.exec(text); found; found = injected.exec(text)) text = text.slice(found[0].length);
  return text.trim() === "" ? [] : [textBlock(text)];
}

/** What stands between `<tag>` and `</tag>`, or the end if that was cut off. */
export function tagged(text: string, tag: string): string {
  const start = text.indexOf(`<${tag}>`);
  if (start < 0) return "";
  const end = text.indexOf(`</${tag}>`, start);
  return text.slice(start + tag.length + 2, end < 0 ? undefined : end).trim();
}
