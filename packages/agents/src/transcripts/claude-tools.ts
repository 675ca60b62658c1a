import { type ContentBlock, isObject } from "#core";
import type { JsonObject } from "./line.ts";
import { shortPath, stringOf, type Tool } from "./step.ts";

/** For each tool: its kind, how its title starts, and the input that says the rest. */
const tools = new Map<string, [Tool["kind"], string, ...string[]]>([
  ["Bash", ["execute", "", "command"]],
  ["PowerShell", ["execute", "", "command"]],
  ["BashOutput", ["execute", "Read the output of", "bash_id"]],
  ["TaskOutput", ["execute", "Read the output of", "task_id"]],
  ["KillShell", ["execute", "Stop", "shell_id"]],
  ["KillBash", ["execute", "Stop", "shell_id"]],
  ["TaskStop", ["execute", "Stop", "task_id"]],
  ["Read", ["read", "Read", "file_path"]],
  ["NotebookRead", ["read", "Read", "notebook_path"]],
  ["LS", ["search", "List", "path"]],
  ["Glob", ["search", "Find", "pattern"]],
  ["Grep", ["search", "Search for", "pattern"]],
  ["ToolSearch", ["search", "Find tools:", "query"]],
  ["Write", ["edit", "Write", "file_path"]],
  ["Edit", ["edit", "Edit", "file_path"]],
  ["MultiEdit", ["edit", "Edit", "file_path"]],
  ["NotebookEdit", ["edit", "Edit", "notebook_path"]],
  ["WebFetch", ["fetch", "Fetch", "url"]],
  ["WebSearch", ["fetch", "Search the web for", "query"]],
  ["Task", ["think", "", "description"]],
  ["Agent", ["think", "", "description"]],
  ["TaskCreate", ["think", "Add task:", "subject"]],
  ["TaskUpdate", ["think", "Update task", "taskId"]],
  ["TaskList", ["think", "List tasks"]],
  ["SendMessage", ["other", "Message", "to", "recipient"]],
  ["Skill", ["other", "Use skill", "skill", "command"]],
  ["AskUserQuestion", ["other", "Ask the user"]],
  ["EnterPlanMode", ["switch_mode", "Start planning"]],
  ["ExitPlanMode", ["switch_mode", "Propose a plan"]],
]);

export function describeClaudeTool(name: string, input: JsonObject, cwd: string | undefined): Tool {
  const [kind, verb, ...fields] = tools.get(name) ?? ["other", name.replace(/^mcp__(.+?)__/, "$1: "), "description"];
  const subject = fields.map((field) => stringOf(input[field])).find(Boolean) ?? "";
  const isPath = subject !== "" && fields[0]?.endsWith("path");
  const title = `${verb} ${isPath ? shortPath(subject, cwd) : subject}`.trim() || name;
  if (!isPath) return { title, kind, rawInput: input };
  const locations = [{ path: subject }];
  const content = kind === "edit" ? diffsOf(subject, input) : [];
  if (content.length === 0) return { title, kind, locations, rawInput: input };
  // The diffs hold the text, which is most of a transcript's edits, so it is not stored twice.
  const { content: _text, old_string: _old, new_string: _new, edits: _edits, ...rawInput } = input;
  return { title, kind, locations, content, rawInput };
}

function diffsOf(path: string, input: JsonObject): ContentBlock[] {
  if (typeof input.content === "string") return [{ type: "diff", path, oldText: null, newText: input.content }];
  return (Array.isArray(input.edits) ? input.edits : [input]).flatMap((edit: unknown) =>
    isObject(edit) && typeof edit.new_string === "string"
      ? [{ type: "diff", path, oldText: stringOf(edit.old_string) ?? null, newText: edit.new_string }]
      : [],
  );
}
