import type { ChatEvent, TranscriptItem } from "#core";

export type Update = ChatEvent<"agent.update">["update"];

const chunkKinds = { user: "user_message_chunk", agent: "agent_message_chunk", thought: "agent_thought_chunk" };

/** A line of ours in the editor's transcript. Every editor draws a message, and few draw anything else. */
export function remark(text: string): Update {
  return { sessionUpdate: "agent_message_chunk", content: { type: "text", text: `\n\n[afterseq] ${text}\n\n` } };
}

/** The ACP updates that draw one item whole. */
export function updatesOf(item: TranscriptItem): Update[] {
  // The tool call that started a subagent stands for its work.
  if (item.subagent !== undefined) return [];
  switch (item.kind) {
    case "message":
      return item.content.map((content) => ({ sessionUpdate: chunkKinds[item.role], content }));
    case "tool": {
      const { toolCallId, title, toolKind: kind, status, content, rawInput, rawOutput } = item;
      return [{ sessionUpdate: "tool_call", toolCallId, title, kind, status, content, rawInput, rawOutput }];
    }
    case "plan":
      return [{ sessionUpdate: "plan", entries: item.entries.map((entry) => ({ priority: "medium", ...entry })) }];
    case "notice":
    case "event":
      return item.text === undefined ? [] : [remark(item.text)];
    case "turn-end":
      return item.reason === "error" || item.reason === "interrupted" ? [remark(failureOf(item))] : [];
    case "request":
    case "subagent":
      return [];
  }
}

export function failureOf({ reason, error }: { reason: string; error?: string | undefined }): string {
  return error ?? (reason === "interrupted" ? "The turn was interrupted: its host stopped." : "The turn failed.");
}
