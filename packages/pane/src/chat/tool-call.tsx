import { type ContentBlock, headline, type ToolItem } from "afterseq/client";
import { type ReactNode, useMemo } from "react";
import { type IconName, Spinner } from "../controls/icon.tsx";
import { DiffCounts, ToolDetails } from "../deferred.tsx";

import type { Change } from "../text/diff.tsx";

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

export function changeOf({ type, path, oldText, newText }: ContentBlock): Change | undefined {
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
