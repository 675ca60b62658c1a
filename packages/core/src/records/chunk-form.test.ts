import { expect, test } from "vitest";
import { ChunkForm } from "./chunk-form.ts";

const content = { type: "text", text: "hello" };

test.for([
  { type: "agent.update", update: { sessionUpdate: "agent_message_chunk", content } },
  { type: "agent.update", update: { sessionUpdate: "agent_message_chunk", content }, subagent: "s" },
  { type: "agent.update", update: { sessionUpdate: "agent_message_chunk", content, messageId: "m" } },
  { type: "agent.update", update: { content, sessionUpdate: "agent_message_chunk" } },
  { type: "agent.update", update: { sessionUpdate: "agent_message_chunk", content: { text: "hello", type: "text" } } },
  { type: "agent.update", update: { sessionUpdate: null, content: { text: "hello" } } },
  { update: { content }, type: "other" },
])("a form gives its chunk back with the same keys in the same order: %j", (chunk) => {
  const again = ChunkForm.parse(ChunkForm.of(chunk).json).with("hello");
  expect(again).toStrictEqual(chunk);
  expect(JSON.stringify(again)).toBe(JSON.stringify(chunk));
});
