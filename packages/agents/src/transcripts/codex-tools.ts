import { type ContentBlock, isObject } from "#core";
import { type JsonObject, parseObject } from "./line.ts";
import { imageBlock, shortPath, stringOf, type Tool, textBlock } from "./step.ts";

export function describeCodexTool(name: string, input: JsonObject | string, cwd: string | undefined): Tool {
  const fields = typeof input === "string" ? { input } : input;
  const argv = fields.cmd ?? fields.command;
  const command = Array.isArray(argv) ? commandOf(argv.map(String)) : stringOf(argv);
  const patch = name === "apply_patch" ? stringOf(fields.input) : command?.startsWith("apply_patch") ? command : "";
  const edit = patch ? describePatch(patch, cwd) : undefined;
  if (edit) return edit;
  const tool = (kind: Tool["kind"], title: string): Tool => ({ title, kind, rawInput: input });
  if (command !== undefined) return tool("execute", command);
  if (name === "exec" && typeof input === "string") return tool("execute", input);
  if (name === "write_stdin") {
    return tool("execute", `${fields.chars ? "Write to" : "Wait for"} process ${fields.session_id}`);
  }
  if (name === "view_image") return tool("read", `View ${shortPath(String(fields.path), cwd)}`);
  if (name === "web_search") {
    const { query, url } = fields;
    return tool("fetch", url ? `Fetch ${url}` : query ? `Search the web for ${query}` : "Search the web");
  }
  return tool(name.endsWith("_agent") ? "think" : "other", name.replace(/^mcp__(.+?)__/, "$1: "));
}

/** The script itself, where the command only hands one to a shell. */
function commandOf(argv: string[]): string {
  return argv.length === 3 && /^-(l?c|Command)$/.test(argv[1] ?? "") ? (argv[2] ?? "") : argv.join(" ");
}

/** Codex's own patch format, as one diff for each hunk. */
function describePatch(patch: string, cwd: string | undefined): Tool | undefined {
  const [, ...sections] = patch.split(/^\*\*\* (?=(?:Add|Update|Delete) File: )/m);
  const files = sections.map((section) => {
    const [, action = "", path = ""] = /^(\w+) File: (.*)/.exec(section) ?? [];
    const [body = ""] = section.split(/^\*\*\* End Patch/m, 1);
    return { action, path: cwd && !/^([\\/]|\w:)/.test(path) ? `${cwd}/${path}` : path, hunks: body.split(/^@@.*/m) };
  });
  const [first] = files;
  if (!first) return undefined;
  const content = files.flatMap(({ action, path, hunks }) =>
    hunks.flatMap((hunk) => {
      const lines = hunk.split("\n").filter((line) => /^[ +-]/.test(line));
      const without = (sign: string): string =>
        lines.flatMap((line) => (line.startsWith(sign) ? [] : [line.slice(1)])).join("\n");
      const diff = { type: "diff", path, oldText: action === "Add" ? null : without("+"), newText: without("-") };
      return lines.length > 0 ? [diff] : [];
    }),
  );
  const only = (action: string): boolean => files.every((file) => file.action === action);
  const verb = only("Delete") ? "Delete" : only("Add") ? "Write" : "Edit";
  return {
    title: `${verb} ${files.map(({ path }) => shortPath(path, cwd)).join(", ")}`,
    kind: only("Delete") ? "delete" : "edit",
    locations: files.map(({ path }) => ({ path })),
    content,
    // What the diffs leave unsaid: files that were moved or deleted.
    rawInput: { files: patch.match(/^\*\*\* (\w+ File|Move to): .*/gm)?.map((line) => line.slice(4)) },
  };
}

/** A tool's output comes as text, as blocks, or as JSON text with the exit code beside it. */
export function readOutput(output: unknown): { failed: boolean; content: ContentBlock[] } {
  const wrapped = typeof output === "string" && output.startsWith('{"output":') ? parseObject(output) : output;
  const body = isObject(wrapped) ? (wrapped.output ?? wrapped.content) : output;
  const content = contentOf(body);
  const head = stringOf(content[0]?.text)?.slice(0, 300).split("Output:", 1)[0] ?? "";
  const exitCode =
    isObject(wrapped) && isObject(wrapped.metadata)
      ? wrapped.metadata.exit_code
      : /^(?:Exit code:|Process exited with code) (-?\d+)/m.exec(head)?.[1];
  const refused = /^(apply_patch verification failed|(exec command|patch) rejected|aborted|failed )/.test(head);
  return { failed: refused || Number(exitCode ?? 0) !== 0, content };
}

/** Text or a list of Codex's blocks, as ACP has them. */
export function contentOf(content: unknown): ContentBlock[] {
  if (typeof content === "string") return content === "" ? [] : [textBlock(content)];
  if (!Array.isArray(content)) return [];
  return content.flatMap((block: unknown) => {
    if (!isObject(block)) return contentOf(stringOf(block));
    const url = stringOf(block.image_url);
    if (url === undefined) return contentOf(stringOf(block.text));
    const [prefix, mimeType] = /^data:([\w/.+-]+);base64,/.exec(url) ?? [];
    if (prefix && mimeType) return [imageBlock(mimeType, url.slice(prefix.length))];
    return [{ type: "resource_link", uri: url, name: "image" }];
  });
}
