// What the parts of a transcript say, as plain text that is not yet safe for a terminal or a document.

import { type ContentBlock, isObject, type ToolItem, type TurnEndItem } from "#core";

function blockText(block: Record<string, unknown>): string {
  const { type, text, content, resource, path, oldText, newText } = block;
  if (typeof text === "string") return text;
  if (type === "content" && isObject(content)) return blockText(content);
  if (type === "diff") {
    const marked = (mark: string, side: unknown): string[] =>
      typeof side === "string" && side !== ""
        ? side
            .trimEnd()
            .split("\n")
            .map((line) => mark + line)
        : [];
    return [typeof path === "string" ? path : "", ...marked("- ", oldText), ...marked("+ ", newText)].join("\n");
  }
  const name = [block.name, block.uri, isObject(resource) && resource.uri, block.mimeType].find(
    (each) => typeof each === "string" && !each.startsWith("data:"),
  );
  return `[${typeof type === "string" ? type.replace("_", " ") : "attachment"}${name ? `: ${name}` : ""}]`;
}

/** Text as it is, and a word in brackets for each image or resource. */
export function contentText(content: readonly ContentBlock[]): string {
  return content.map(blockText).join("\n");
}

export function valueText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value ?? undefined, null, 2) ?? "");
}

export function toolOutput({ content, rawOutput }: ToolItem): string {
  return (content.length > 0 ? contentText(content) : valueText(rawOutput)).trimEnd();
}

/** Why a turn ended, if that was not simply because the agent had finished. */
export function turnEndText({ reason, error }: TurnEndItem): string | undefined {
  if (reason === "end_turn") return undefined;
  const what =
    reason === "cancelled" || reason === "interrupted"
      ? `was ${reason}`
      : reason === "error"
        ? "failed"
        : `ended: ${reason.replaceAll("_", " ")}`;
  return `The turn ${what}${error ? `: ${error}` : "."}`;
}
