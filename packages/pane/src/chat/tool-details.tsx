import { type ContentBlock, isObject, type ToolItem } from "afterseq/client";
import type { ReactNode } from "react";
import { Code, Json } from "../text/code.tsx";
import { Diff } from "../text/diff.tsx";
import { Media } from "../text/media.tsx";
import { changeOf } from "./tool-call.tsx";

const colourCodes = new RegExp(`${String.fromCharCode(27)}\\[[\\d;?]*[A-Za-z]`, "g");

export const isBlock = (value: unknown): value is ContentBlock => isObject(value) && typeof value.type === "string";

/** What a tool was given and what it gave. A diff says both. */
export function ToolDetails(props: Pick<ToolItem, "content" | "rawInput"> & { rawOutput?: unknown }): ReactNode {
  const { content, rawInput, rawOutput } = props;
  const drawn = content.filter(({ type }) => type !== "terminal");
  return (
    <>
      {!drawn.some(changeOf) && <ToolInput input={rawInput} />}
      {drawn.map((block, i) => (
        <ToolContent key={i} block={block} />
      ))}
      {drawn.length === 0 && rawOutput !== undefined && <Json value={rawOutput} label="Output" />}
    </>
  );
}

function ToolInput({ input }: { input: unknown }): ReactNode {
  if (input === undefined || (isObject(input) && Object.keys(input).length === 0)) return null;
  const command = isObject(input) ? (input.command ?? input.cmd) : undefined;
  if (!isObject(input) || typeof command !== "string") return <Json value={input} label="Input" />;
  // Whoever approves a command must see all that goes with it.
  const rest = Object.entries(input).filter(([key, value]) => value !== command && key !== "description");
  return (
    <>
      <Code code={command} language="bash" label="Command" />
      {rest.length > 0 && (
        <p className="tool-options">{rest.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(" · ")}</p>
      )}
    </>
  );
}

function ToolContent({ block }: { block: ContentBlock }): ReactNode {
  const change = changeOf(block);
  if (change) return <Diff {...change} />;
  const inner = isBlock(block.content) ? block.content : block;
  if (typeof inner.text !== "string")
    return block.type === "content" ? <Media block={inner} /> : <Json value={block} label="Output" />;
  // Some agents fence a tool's output, for clients that take it as Markdown.
  const [, , language = "", code = inner.text] = /^(`{3,})(\w*)\n(.*)\n\1\n?$/s.exec(inner.text) ?? [];
  return <Code code={code.replace(colourCodes, "")} language={language} label="Output" />;
}
