const update = (sessionUpdate, fields, extra = {}) => ({
  type: "agent.update",
  update: { sessionUpdate, ...fields },
  ...extra,
});
const chunk = (text, kind = "agent_message_chunk") => update(kind, { content: { type: "text", text } });
const options = [{ optionId: "yes", name: "Allow", kind: "allow_once" }];

/** One of every kind of event, with text that careless encoders alter. */
export const sampleChat = [
  { type: "session.updated", title: "Every kind" },
  { type: "agent.started", agentSessionId: "s1", context: "transcript" },
  {
    type: "prompt.submitted",
    promptId: "p1",
    content: [
      { type: "text", text: "Fix it" },
      { type: "image", mimeType: "image/png", data: "AAAA" },
    ],
  },
  chunk("Let me ", "agent_thought_chunk"),
  chunk("think.", "agent_thought_chunk"),
  update("plan", { entries: [{ content: "Look", status: "pending" }] }),
  chunk("Half an emoji \ud83d"),
  chunk("\ude00 and the rest."),
  update("tool_call", {
    toolCallId: "t1",
    title: "Run tests",
    kind: "execute",
    rawInput: JSON.parse('{"__proto__":1,"toJSON":2}'),
  }),
  { type: "request.opened", requestId: "r1", kind: "permission", title: "Run tests?", options },
  { type: "prompt.queued", promptId: "p2", content: [{ type: "text", text: "And then" }] },
  { type: "request.closed", requestId: "r1", outcome: "answered", optionId: "yes" },
  update("tool_call_update", { toolCallId: "t1", status: "completed", rawOutput: `\ufeff${"ok ".repeat(100)}` }),
  { type: "subagent.started", subagent: "x", title: "Look around" },
  { ...chunk("Found it."), subagent: "x" },
  update("something_new", { detail: [1, null, 2.5] }),
  { type: "context.compacted", summary: "So far" },
  { type: "usage.reported", usageId: "u1", tokens: { input: 1, output: 2, cacheRead: 3, cacheWrite: 4 } },
  { type: "prompt.completed", promptId: "p1", reason: "end_turn" },
  { type: "prompt.dropped", promptId: "p2", reason: "cancelled" },
  { type: "notice", text: "Note", level: "warning" },
  { type: "my.own", text: "mine" },
];
