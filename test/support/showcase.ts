// Chats of our own with everything that the pane draws: for its tests, and for the README's picture.

import { join } from "node:path";
import { runAgents } from "#agents";
import { openJournal } from "#journal";
import { serve } from "#server";

export const update = (sessionUpdate: string, rest: object) => ({
  type: "agent.update",
  update: { sessionUpdate, ...rest },
});
export const reply = (text: string) => update("agent_message_chunk", { content: { type: "text", text } });

/** A whole turn: a prompt, what the agent did, and its end. */
export const turn = (promptId: string, text: string, ...events: object[]) => [
  { type: "prompt.submitted", promptId, content: [{ type: "text", text }] },
  ...events,
  { type: "prompt.completed", promptId, reason: "end_turn" },
];

const output = (text: string) => [{ type: "content", content: { type: "text", text } }];
const tool = (kind: string, title: string, content: object[], rest = {}) =>
  update("tool_call", { toolCallId: title, kind, title, status: "completed", content, ...rest });

const fixing = [
  update("agent_thought_chunk", {
    content: { type: "text", text: "A retry that succeeds twice points at a missing idempotency key." },
  }),
  { type: "subagent.started", subagent: "callers", title: "Find every caller of charge()" },
  { ...tool("search", "charge\\(", output("src/checkout.ts:41\nsrc/renewals.ts:18")), subagent: "callers" },
  { ...reply("There are two callers, and both go through `withRetry`."), subagent: "callers" },
  tool("read", "Read src/billing/charge.ts", output("export async function charge(order: Order) {")),
  tool("edit", "Edit src/billing/charge.ts", [
    {
      type: "diff",
      path: "src/billing/charge.ts",
      oldText: "export async function charge(order: Order) {\n  return withRetry(() => gateway.pay(order));\n}\n",
      newText:
        "export async function charge(order: Order) {\n  const key = order.id;\n  return withRetry(() => gateway.pay(order, { key }));\n}\n",
    },
  ]),
  reply(
    "Each retry made a **new** payment, so a timeout after the gateway had accepted one charged the card again. " +
      "All attempts now share a key, and this test covers it:\n\n" +
      '```ts\ntest("a retry charges once", async () => {\n  gateway.timeOutAfterAccepting(1);\n' +
      "  await charge(order);\n  expect(gateway.payments).toHaveLength(1);\n});\n```",
  ),
];

const planning = [
  update("plan", {
    entries: [
      { content: "Add the column, with no default", status: "completed" },
      { content: "Fill it in batches", status: "in_progress" },
      { content: "Make it required", status: "pending" },
    ],
  }),
  reply(
    "## Batch sizes\n\n| rows | lock |\n| --- | --- |\n| 1,000 | short |\n| 50,000 | too long |\n\n- [x] staging\n- [ ] production",
  ),
];

const options = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "always", name: "Always allow", kind: "allow_always" },
  { optionId: "reject", name: "Reject", kind: "reject_once" },
];

async function agent(running) {
  const asks = running.row.id === "retry";
  for (const event of asks ? fixing : planning) await running.write(event);
  if (asks) await running.ask({ title: "Run npm test -- billing", options });
  else await new Promise((resolve) => running.signal.addEventListener("abort", resolve));
}

/** Adds finished chats, each `minutes` old. */
async function addPast(host, chats: [title: string, folder: string, minutes: number][]) {
  for (const [title, folder, minutes] of chats) {
    const createdAt = Date.now() - minutes * 60_000;
    const session = await host.create({ title, cwd: `/src/${folder}`, createdAt });
    const tokens = { input: 9000, output: 1200, cacheRead: 40 * minutes, cacheWrite: 0 };
    const usage = { type: "usage.reported", usageId: session.id, model: "claude-sonnet-4-5", tokens };
    const events = Array.from({ length: 2 + (title.length % 7) }, (_, i) => turn(`${i}`, title, reply("Done."))).flat();
    await session.append([...events, usage], { times: [...events, usage].map(() => createdAt) });
  }
}

/** A host with an agent, on a port of its own. */
export async function startHost(folder: string, agents, { port, token } = {}) {
  const journal = await openJournal({ path: folder });
  const host = await runAgents({ source: journal, agents });
  const server = await serve({ source: host, port, token });
  let closing;
  const close = async () => {
    for (const part of [server, host, journal]) await part.close();
  };
  return { host, link: server.link, port: server.port, token: server.token, close: () => (closing ??= close()) };
}

/** Fills a running daemon, and gives it two peers: `devbox`, whose chat `retry` waits for approval, and one that is gone. */
export async function stageShowcase(home) {
  const daemon = await home.connect();
  await addPast(daemon, [
    ["Why is the first query slow?", "search", 47],
    ["Write the release notes", "shop", 190],
    ["Move the docs to the new theme", "docs", 1700],
  ]);
  const [devbox, sandbox] = await Promise.all(
    ["devbox", "sandbox"].map((name) => startHost(join(home.root, name), { opencode: agent })),
  );
  await addPast(devbox.host, [["Upgrade to Node 22", "shop", 320]]);
  await addPast(sandbox.host, [
    ["Profile the image pipeline", "media", 95],
    ["Try the streaming parser", "media", 3000],
  ]);
  for (const [id, title, prompt] of [
    ["column", "Backfill the currency column", "Add a currency column to orders, with no downtime."],
    [
      "retry",
      "Customers are charged twice",
      "Some customers are charged twice when the gateway is slow. Find out why.",
    ],
  ]) {
    await (await devbox.host.create({ id, title, agent: "opencode", cwd: "/src/shop" })).send(prompt);
  }
  await daemon.call("peer.add", { name: "devbox", link: devbox.link });
  await daemon.call("peer.add", { name: "sandbox", link: sandbox.link });
  await daemon.call("sync", {});
  await sandbox.close();
  return devbox;
}
