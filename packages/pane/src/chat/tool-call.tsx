import { type ContentBlock, headline, isObject, type ToolItem } from "afterseq/client";
import { type ReactNode, useMemo } from "react";
import { type IconName, Spinner } from "../controls/icon.tsx";
import { Diff, DiffCounts } from "../deferred.tsx";
import { Code, Json } from "../text/code.tsx";
import type { Change } from "../text/diff.tsx";
import { Media } from "../text/media.tsx";
import { type Folding, Step } from "./step.tsx";

const icons = new Map<string, IconName>([
  ["read", "file"],
  ["edit", "edit"],
  ["delete", "trash"],
  ["move", "file"],
  ["search", "search"],
  ["execute", "terminal"],
  ["think", "thought"],
  ["fetch", "globe"],
]);

const titleChars = 200;
const colourCodes = new RegExp(`${String.fromCharCode(27)}\\[[\\d;?]*[A-Za-z]`, "g");

export const isBlock = (value: unknown): value is ContentBlock => isObject(value) && typeof value.type === "string";

function changeOf({ type, path, oldText, newText }: ContentBlock): Change | undefined {
  if (type !== "diff" || typeof newText !== "string") return undefined;
  return { path: typeof path === "string" ? path : "", oldText: typeof oldText === "string" ? oldText : "", newText };
}

export function ToolCall({ item, working, ...folding }: Folding & { item: ToolItem; working: boolean }): ReactNode {
  const changes = useMemo(() => item.content.flatMap((block) => changeOf(block) ?? []), [item.content]);
  const counts = changes.length > 0 && <DiffCounts changes={changes} />;
  const failed = item.status === "failed" && <span className="removed">Failed</span>;
  const running = working && item.status !== "completed" && <Spinner label="Running" />;
  const title = headline(item.title, titleChars).replace(/^`(.*)`$/, "$1");
  return (
    <Step
      {...folding}
      icon={icons.get(item.toolKind) ?? "tool"}
      text={item.toolKind === "execute" ? <code>{title}</code> : title}
      aside={failed || running || counts}
    >
      <ToolDetails content={item.content} rawInput={item.rawInput} rawOutput={item.rawOutput} />
    </Step>
  );
}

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
