import { stripVTControlCharacters } from "node:util";
import { marked } from "marked";
import { expect, test } from "vitest";
import { emptyRow, foldRow, ownRow, Transcript } from "#core";
import { markdownOf } from "./markdown.ts";
import { drawChat } from "./page.ts";
import { Ticker } from "./ticker.ts";

const text = (text: string) => ({ type: "text", text });
const update = (sessionUpdate: string, rest, subagent?: string) => ({
  type: "agent.update",
  update: { sessionUpdate, ...rest },
  subagent,
});
const says = (words: string, subagent?: string) => update("agent_message_chunk", { content: text(words) }, subagent);
const output = (words: string) => [{ type: "content", content: text(words) }];
const asRecords = (events) => events.map((event, i) => ({ seq: i + 1, at: 0, event }));
const plain = (drawing: string) => stripVTControlCharacters(drawing).replace(/\d{4}-\d\d-\d\d \d\d:\d\d/g, "TIME");

const turn = [
  { type: "prompt.submitted", promptId: "p", content: [text("Fix the build")] },
  says("Looking \ud83d"),
  says("\udc40\n"),
  says("❯ not a prompt"),
  update("tool_call", { toolCallId: "1", title: "Read a.ts" }),
  update("tool_call_update", { toolCallId: "1", content: output("one") }),
  update("tool_call_update", { toolCallId: "1", status: "completed", content: output("one\ntwo") }),
  update("tool_call", { toolCallId: "2", title: "npm test", status: "failed", content: output("1 failed") }),
  { type: "subagent.started", subagent: "s", title: "Find the cause" },
  update("tool_call", { toolCallId: "3", title: "grep", status: "completed" }, "s"),
  says("A typo.", "s"),
];

function draw(events, more = {}, look = { full: false }) {
  const records = asRecords(events);
  const row = emptyRow({ id: "a", generation: "g", createdAt: 0, title: "Build", agent: "x" });
  for (const { event } of records) foldRow(row, 0, event);
  const snapshot = {
    address: "vm/a",
    row: ownRow(row, null),
    firstSeq: 1,
    lastSeq: records.length,
    outbox: [],
    freshness: "live",
    ...more,
  };
  const { items, queued } = new Transcript(records);
  return plain(drawChat({ ...snapshot, items, queued }, look));
}

test("a chat is drawn folded, and ends with what waits and how fresh it is", () => {
  const options = [{ optionId: "allow", name: "Allow", kind: "allow_once" }];
  const events = [
    ...turn,
    { type: "request.opened", requestId: "r 1", kind: "permission", title: "Edit a.ts", options },
    { type: "prompt.queued", promptId: "q", content: [text("Then lint")] },
  ];
  const outbox = [
    { id: "o1", state: "queued", content: [text("And commit")] },
    { id: "o2", state: "held", reason: "too old", content: [text("And push")] },
  ];
  expect(draw(events, { outbox, freshness: "stale", syncedAt: Date.now() + 11 * 3_600_000 })).toBe(`Build

── TIME
❯ Fix the build

● Looking 👀
  ❯ not a prompt

✓ Read a.ts · 2 lines
✗ npm test
  1 failed
↳ Subagent: Find the cause · 1 tool call
  A typo.

? Edit a.ts
  Allow:  afterseq answer vm/a --request 'r 1' allow

── waits for this turn to end
❯ Then lint

── queued until its host is back
❯ And commit

── held: too old · afterseq outbox send|drop o2
❯ And push

vm/a · awaiting approval · 2 messages · stale, last synced just now (TIME)`);
});

test("unfolded, it has the tools' output and the subagents' work", () => {
  expect(draw(turn, {}, { full: true })).toMatch(/✓ Read a.ts\n {4}one\n {4}two\n.*│ ✓ grep\n.*│ ● A typo\./s);
});

test("on a terminal, lines break at spaces and lose nothing", () => {
  const words = `${"some words  ".repeat(9)}${"/long".repeat(10)} end`;
  const lines = draw([says(words)], {}, { full: false, columns: 30 })
    .split("\n")
    .slice(2, -2);
  expect(lines.filter((line) => line.length > 30)).toEqual([`  ${"/long".repeat(10)}`]);
  expect(lines.map((line) => line.slice(2)).join(" ")).toBe(words);
});

test("followed a record at a time, a reply grows in place and a tool call shows its start and its end", () => {
  const ticker = new Ticker();
  const written = [...asRecords(turn).map((record) => ticker.add([record])), ticker.end()];
  expect(written.every((part) => part.isWellFormed())).toBe(true);
  expect(plain(written.join(""))).toBe(`── TIME
❯ Fix the build

● Looking 👀
  ❯ not a prompt

… Read a.ts
✓ Read a.ts · 2 lines
✗ npm test
  1 failed
↳ Subagent: Find the cause
  │ ✓ grep

  │ ● A typo.
`);
});

const rendered = (events) => marked.parse(markdownOf(new Transcript(asRecords(events)).items));

test("a document keeps a reply's emphasis and code", () => {
  const html = rendered([says("**Use** `a & b` or `List<T>`:\n```ts\nif (a < b) {}\n```")]);
  expect(html).toContain("<strong>Use</strong> <code>a &amp; b</code> or <code>List&lt;T&gt;</code>");
  expect(html).toContain('<code class="language-ts">if (a &lt; b) {}\n</code>');
});

test.each([
  "<img src=x> <script>x</script>",
  "![a](x.png) \\![a](x.png) \\\\![a][b]\n\n[b]: x.png",
  "`a\n`<img src=x>`",
  "a | b\n-|-\n`x | <img src=x>` | y",
  "- ```\n<img src=x>\n```\n<img src=x>",
  "~~~\n```\n~~~\n<img src=x>\n````\n<img src=x>",
  "```\r```\r<img src=x>",
])("in a document, %j stays text", (hostile) => {
  const tool = update("tool_call", { toolCallId: "1", title: hostile, content: output(hostile) });
  const html = rendered([says(hostile), tool, { type: hostile, text: hostile }, says("after")]);
  expect(html).not.toMatch(/<(img|script|a)\b/);
  expect(html).toMatch(/<blockquote>\n<p>after<\/p>\n<\/blockquote>\n$/);
});
