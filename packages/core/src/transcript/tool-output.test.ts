import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ToolOutputs } from "./tool-output.ts";

const update = (fields) => ({ sessionUpdate: "tool_call_update", toolCallId: "t", ...fields });
const lines = Array.from(
  { length: 300 },
  (_, i) => `${createHash("sha256").update(`${i}`).digest("base64").slice(0, 40)}😀\n`,
);
const upTo = (i) => lines.slice(0, i + 1).join("");

function journaled(updates) {
  const writer = new ToolOutputs();
  return updates.map((each) => JSON.parse(JSON.stringify(writer.shorten(each))));
}

function restored(events) {
  const reader = new ToolOutputs();
  return events.map((event) => reader.restore(event));
}

test.each([
  ["only in rawOutput", (i) => ({ rawOutput: { stdout: upTo(i) } })],
  ["in every other update", (i) => (i % 2 ? { rawOutput: upTo(i) } : { status: "in_progress" })],
  ["by turns in two places", (i) => ({ rawOutput: i % 2 ? { stdout: upTo(i) } : { stderr: upTo(i) } })],
  ["as a list of short lines", (i) => ({ content: lines.slice(0, i + 1).map((text) => ({ type: "text", text })) })],
  ["as a tail that scrolls", (i) => ({ rawOutput: `...\n${lines.slice(Math.max(0, i - 100), i + 1).join("")}` })],
])("output that is repeated %s is journaled once, and restored whole", (_, fieldsAt) => {
  const updates = lines.map((_, i) => update(fieldsAt(i)));
  const events = journaled(updates);
  expect(Math.max(...events.slice(10).map((event) => JSON.stringify(event).length))).toBeLessThan(400);
  expect(restored(events)).toEqual(updates);
});

test("a window that starts late shows what it has after an ellipsis, and all of it once the call ends", () => {
  const updates = [
    ...lines.map((_, i) => update({ rawOutput: upTo(i) })),
    update({ rawOutput: upTo(299), status: "completed" }),
  ];
  const late = restored(journaled(updates).slice(200));
  expect(late.slice(-2).map(({ rawOutput }) => rawOutput)).toEqual([`…${lines.slice(200).join("")}`, upTo(299)]);
});

test("whatever a tool reports comes back the same, also if the writer starts afresh in the middle", () => {
  const text = fc
    .array(fc.constantFrom(...lines.slice(0, 3), "a".repeat(70), "\ud83d"), { maxLength: 8 })
    .map((parts) => parts.join(""));
  const list = fc.array(fc.oneof({ weight: 9, arbitrary: fc.constant("same") }, { weight: 1, arbitrary: text }), {
    maxLength: 9,
  });
  const fields = fc.record(
    {
      rawOutput: fc.oneof(text, list, fc.record({ a: text, b: list })),
      status: fc.constantFrom("in_progress", "pending", "completed"),
    },
    { requiredKeys: [] },
  );
  const updates = fc.array(
    fields.map((each) => JSON.parse(JSON.stringify(update(each)))),
    { maxLength: 30 },
  );
  fc.assert(
    fc.property(updates, updates, (first, second) => {
      expect(restored([...journaled(first), ...journaled(second)])).toEqual([...first, ...second]);
    }),
    { numRuns: 300 },
  );
});
