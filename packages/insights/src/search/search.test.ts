import fc from "fast-check";
import { expect, test } from "vitest";
import { ToolOutputs } from "#core";
import { chunk, openRig, prompt, update, used } from "../../../../test/support/insights.ts";
import { notes } from "../../../../test/support/scratch.ts";
import { filterOf, probeFor } from "./filter.ts";
import { foldText } from "./fold-text.ts";

const marked = ({ snippet, marks }) => marks.map(({ start, end }) => snippet.slice(start, end));

test("case, accents and width make no difference, and marks cover the text as it was written", async () => {
  const { host, chat } = await openRig();
  const cases = [
    ["STRASSE", "Straße"],
    ["fußball", "FUSSBALL"],
    ["istanbul", "İSTANBUL"],
    ["ISPARTA", "ısparta"],
    ["café", "CAFE\u0301"],
    ["οδοσ", "ΟΔΌΣ"],
    ["ПРИВЕТ", "привет"],
    ["東京", "東京"],
    ["猫", "猫"],
    ["ｶﾞｲﾄﾞ", "ガイド"],
    ["한국어", "한국어".normalize("NFD")],
    ["मशीन", "मशीन"],
    ["كتب", "كَتَبَ"],
    ["office", "oﬃce"],
    ["don't", "don’t"],
    ["🦊", "🦊"],
    ["≠", "≠"],
    ["a.b(c)[0]*", "a.b(c)[0]*"],
  ];
  await chat(
    "a",
    cases.map(([, text]) => ({ type: "note", text: `${"ßİé ".repeat(2000)}は${text}です` })),
  );
  for (const [i, [query, text]] of cases.entries()) {
    const { hits } = await host.search(query);
    expect(
      hits.map((hit) => [hit.seq, marked(hit)]),
      query,
    ).toEqual([[i + 1, [text]]]);
  }
  for (const other of ["カイト", "하", "aXb", "="]) expect((await host.search(other)).hits, other).toEqual([]);
});

test("a filter never turns away a term that its text holds", () => {
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom(..."ab \n\t\u2028\u00a0ßİς猫é"), fc.string({ unit: "binary", maxLength: 1 })),
    maxLength: 300,
    size: "max",
  });
  fc.assert(
    fc.property(text, fc.nat(300), fc.nat(20), (whole, start, length) => {
      const folded = foldText(whole);
      const term = folded
        .slice(start % (folded.length + 1))
        .slice(0, length)
        .trim()
        .replace(/\s+/g, " ");
      return probeFor([term])(filterOf([folded]));
    }),
    { numRuns: 300 },
  );
});

test("words may be anywhere in one message, and a phrase is in order across any white space", async () => {
  const { seqs, chat, host } = await openRig();
  await chat("a", [prompt("the build\n  failed again"), prompt("failed to build"), prompt("build"), prompt("failed")]);
  expect(await seqs("failed build")).toEqual([2, 1]);
  expect(await seqs('"build failed"')).toEqual([1]);
  expect(await seqs('again "the build"')).toEqual([1]);
  await expect(host.search("  ")).rejects.toMatchObject({ code: "invalid" });
});

test("prompts, replies, tool calls, plans and any text are searched, and ids and images are not", async () => {
  const { seqs, chat } = await openRig();
  await chat("a", [
    prompt("needle"),
    chunk("needle", "agent_thought_chunk"),
    chunk("needle"),
    update({ sessionUpdate: "tool_call", toolCallId: "t", title: "Run", rawInput: { command: "grep needle" } }),
    update({ sessionUpdate: "tool_call_update", toolCallId: "t", content: [{ type: "diff", newText: "needle" }] }),
    update({ sessionUpdate: "plan", entries: [{ content: "find the needle" }] }),
    { type: "anything", text: "needle" },
    { type: "anything", other: "needle" },
    {
      type: "prompt.submitted",
      promptId: "needle",
      content: [{ type: "image", mimeType: "image/png", data: "needle" }],
    },
    { type: "agent.update", update: { sessionUpdate: "tool_call" }, extends: [null, { path: 3 }] },
  ]);
  expect(await seqs("needle")).toEqual([7, 6, 5, 4, 3, 2, 1]);
});

test("a phrase is found across chunks wherever blocks, segments and catch-ups cut the reply", async () => {
  const { host, chat, seqs } = await openRig();
  const session = await chat("a", [prompt("go")]);
  const words = Array.from({ length: 1200 }, (_, i) => `w${i}x`);
  // Each word is in two chunks, which are padded so that the reply fills several segments.
  const chunks = words
    .flatMap((word) => [` ${word.slice(0, 2)}`, word.slice(2)])
    .map((text, i) => ({ ...chunk(text), pad: String(i).repeat(60) }));
  for (let i = 0; i < chunks.length; i += 401) {
    await session.append(chunks.slice(i, i + 401));
    await host.search("anything");
  }
  for (let i = 0; i + 50 <= words.length; i += 49) {
    expect(await seqs(`"${words.slice(i, i + 50).join(" ")}"`)).toEqual([2 + 2 * i]);
  }
  expect(await seqs("w1199x w0x")).toEqual([2]);
});

test("chunks join around a subagent's and usage, but not across a tool call, and a split emoji is whole", async () => {
  const { seqs, chat } = await openRig();
  const call = update({ sessionUpdate: "tool_call", toolCallId: "t" });
  const aside = { ...chunk("other"), subagent: "s" };
  await chat("a", [chunk("hay"), aside, chunk("stack \ud83e"), chunk("\udd8a for"), call, chunk("ward")]);
  expect([await seqs("haystack"), await seqs("🦊"), await seqs("forward")]).toEqual([[1], [3], []]);
});

test("a tool's growing output is found across its updates, and each part once", async () => {
  const { seqs, chat } = await openRig();
  const shortener = new ToolOutputs();
  const outputs = [`${"-".repeat(80)} first conn`, "ection ref", "used"].map((_, i, all) => ({
    sessionUpdate: "tool_call_update",
    toolCallId: "t",
    content: [{ type: "content", content: { type: "text", text: `\`\`\`\n${all.slice(0, i + 1).join("")}\n\`\`\`` } }],
  }));
  await chat(
    "a",
    outputs.map((output) => ({ type: "agent.update", ...shortener.shorten(output) })),
  );
  expect([await seqs('"connection refused"'), await seqs("first")]).toEqual([[3], [1]]);
});

test("hits come newest first, and pages neither skip nor repeat when a chat grows between them", async () => {
  const { host, chat } = await openRig();
  const long = notes(30).map((note) => ({ ...note, pad: "x".repeat(20_000) }));
  const sessions = [await chat("old", long, 1000), await chat("new", long, 2000)];
  const seen = [];
  for (let after; after !== null; ) {
    const { hits, next } = await host.search("note", { limit: 7, after });
    seen.push(...hits.map(({ address, seq }) => `${address} ${seq}`));
    if (seen.length === 14) await sessions[1].append(notes(1));
    after = next;
  }
  expect(seen).toEqual(["new", "old"].flatMap((id) => long.map((_, i) => `${id} ${30 - i}`)));
});

test("a search for what is absent reads no records, after a restart too", async () => {
  const rig = await openRig();
  await rig.chat("a", notes(5000));
  expect(await rig.seqs('"note 4321"')).toEqual([4321]);
  await rig.restart();
  for (const absent of ["zebra", "zqx", "猫", '"note note"']) expect(await rig.seqs(absent)).toEqual([]);
  expect(rig.pagesRead).toBe(0);
});

test("a deleted chat leaves the results, and the store never holds its text", async () => {
  const rig = await openRig();
  const session = await rig.chat("a", [prompt("confidential"), used("call", 1)]);
  expect(await rig.seqs("confidential")).toEqual([1]);
  await session.remove();
  expect(await rig.seqs("confidential")).toEqual([]);
  await rig.chat("a", [prompt("other")]);
  expect([await rig.seqs("confidential"), await rig.seqs("other")]).toEqual([[], [1]]);
  await rig.host.close();
  const entries = await rig.raw((db) => db.iterator().all());
  expect(JSON.stringify(entries)).not.toContain("confidential");
  expect((await rig.keys()).filter((key) => key.startsWith("segment/"))).toHaveLength(1);
});

test.each([
  ["one script", "猫🦊".repeat(500_000)],
  ["marks on one letter", `a${"\u0316\u0301\u05b0\u0e38".repeat(100_000)}`],
])("megabytes of %s are searched like any text", async (_, text) => {
  const { seqs, chat } = await openRig();
  await chat("a", [{ type: "note", text: `${text} needle` }]);
  expect(await seqs("needle")).toEqual([1]);
});

test("snippets are one line without escape sequences", async () => {
  const { host, chat } = await openRig();
  await chat("a", [
    { type: "note", text: `${"x".repeat(100)}\n\x1b[31mError\x1b[0m:\x07 \u202eboom ${"y".repeat(500)}` },
  ]);
  const [{ snippet }] = (await host.search("boom")).hits;
  expect(snippet).toMatch(/^…x+ Error: boom y+…$/);
});
