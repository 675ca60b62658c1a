// Whether the cost of one workspace's calls depends on what else the host holds, or on the length of a chat.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { connect } from "#client";
import { openJournal } from "#journal";
import { serve, serveMcp } from "#server";
import { figure, median, printTable, sideBySide, timeMs } from "./measure.ts";

const perWorkspace = 100;
const keyOf = (i: number) => ["bot", "1", "direct", `chat ${i}`, "default"];
const folder = mkdtempSync(join(tmpdir(), "afterseq-bench-"));

const turn = (n: number) => [
  { type: "prompt.submitted", promptId: `p${n}`, content: [{ type: "text", text: `question ${n}` }] },
  ...Array.from({ length: 48 }, (_, i) => ({
    type: "agent.update",
    update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text: `word ${n * i} ` } },
  })),
  { type: "prompt.completed", promptId: `p${n}`, reason: "end_turn" },
];

async function hostOf(workspaces: number, turns: number) {
  const journal = await openJournal({ path: join(folder, String(workspaces)) });
  for (let w = 0; w < workspaces; w++) {
    const make = (_, i: number) => journal.getOrCreate({ workspace: `w${w}`, key: keyOf(i) });
    await Promise.all(Array.from({ length: perWorkspace }, make));
  }
  const { session: chat } = await journal.getOrCreate({ workspace: "w0", key: keyOf(0) });
  await Promise.all(Array.from({ length: turns }, (_, n) => chat.append(turn(n))));
  assert.equal((await journal.list()).length, workspaces * perWorkspace);

  const server = await serve({ source: journal });
  const owner = await connect(server.link);
  const { token, link } = await owner.call("token.add", { name: "bot", scope: "write", workspace: "w0" });
  const tenant = await connect(link);
  const [input, output] = [new PassThrough(), new PassThrough()];
  const mcpServer = await serveMcp({ source: tenant, input, output });
  const client = new Client({ name: "bench", version: "1" });
  await client.connect(new StdioServerTransport(output, input));
  return {
    journal,
    owner,
    workspaces,
    address: (await tenant.getOrCreate({ key: keyOf(0) })).session.address,
    lastQuestion: `question ${turns - 1}`,
    async rest(path: string, body?: object) {
      const init = body && { method: "POST", body: JSON.stringify(body) };
      return (
        await fetch(`${server.url}/api/v1${path}`, { ...init, headers: { authorization: `Bearer ${token}` } })
      ).json();
    },
    mcp: async (name: string, input: object) => (await client.callTool({ name, arguments: input })).structuredContent,
    async close() {
      for (const each of [client, mcpServer, tenant, owner, server, journal]) await each.close();
    },
  };
}
type BenchHost = Awaited<ReturnType<typeof hostOf>>;

const below = (count: number) => Math.floor(Math.random() * count);
let made = 0;

/** Any session of any workspace, so that no cache of a few helps. */
const get = (via: "journal" | "owner") => (host: BenchHost) =>
  timeMs(async () => {
    const options = { workspace: `w${below(host.workspaces)}`, key: keyOf(below(perWorkspace)) };
    assert.equal((await host[via].getOrCreate(options)).created, false);
  });

const create = (via: "journal" | "owner") => async (host: BenchHost) => {
  let result;
  const options = { workspace: `w${below(host.workspaces)}`, key: keyOf(perWorkspace + made++) };
  const ms = await timeMs(async () => {
    result = await host[via].getOrCreate(options);
  });
  assert.equal(result.created, true);
  // So that the small host stays small.
  await result.session.remove();
  return ms;
};

const checked = (call: (host: BenchHost) => Promise<boolean>) => (host: BenchHost) =>
  timeMs(async () => assert.ok(await call(host)));

const work = {
  "getOrCreate, found, in process": get("journal"),
  "getOrCreate, created, in process": create("journal"),
  "getOrCreate, found, over a link": get("owner"),
  "getOrCreate, created, over a link": create("owner"),
  "REST: get or create, found": checked(
    async ({ rest }) => (await rest("/sessions", { key: keyOf(below(perWorkspace)) })).created === false,
  ),
  "REST: list the workspace": checked(async ({ rest }) => (await rest("/sessions")).items.length === perWorkspace),
  "REST: last 3 turns": checked(
    async ({ rest, address, lastQuestion }) =>
      (await rest(`/sessions/${address}/messages?lastTurns=3`)).items[4].text === lastQuestion,
  ),
  "MCP: list_sessions": checked(async ({ mcp }) => (await mcp("list_sessions", {})).sessions.length === 50),
  "MCP: view latest": checked(
    async ({ mcp, address, lastQuestion }) => (await mcp("view", { address })).messages[0].text === lastQuestion,
  ),
};

try {
  const [small, large] = [await hostOf(1, 20), await hostOf(1000, 2000)];
  const rows = [];
  for (const [name, once] of Object.entries(work)) {
    const ms = await sideBySide({ small: () => once(small), large: () => once(large) }, 300);
    const [a, b] = [median(ms.small), median(ms.large)];
    rows.push([name, figure(a), figure(b), `${figure(b / a)}x`]);
  }
  console.log("Small: 100 sessions in one workspace, and a chat of 1,000 records.");
  console.log("Large: 100,000 sessions in 1,000 workspaces, and a chat of 100,000 records.\n");
  printTable(["median of 300 calls", "small, ms", "large, ms", "large / small"], rows);
  await Promise.all([small.close(), large.close()]);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
