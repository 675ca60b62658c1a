// What the commands and the daemon cost, beside a Node that does nothing.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { bin, TestHome } from "../../test/support/cli.ts";
import { figure, median, printTable, sideBySide, spread, timeMs } from "./measure.ts";

// Reading extra certificates slows every Node start alike, which would flatter the ratios.
const env = { NODE_EXTRA_CA_CERTS: undefined };
const laptop = new TestHome({ env });
const peers = Array.from({ length: 10 }, () => new TestHome({ env }));
const sessions = 100;
const idleSeconds = 20;

const text = (words: string) => ({ type: "text", text: words });
const update = (sessionUpdate: string, rest: object) => ({ type: "agent.update", update: { sessionUpdate, ...rest } });

/** A prompt, five tool calls with their output, and a reply streamed as 200 chunks. */
const turn = (n: number) => [
  { type: "prompt.submitted", promptId: `p${n}`, content: [text(`Take step ${n}`)] },
  ...[1, 2, 3, 4, 5].flatMap((call) => [
    update("tool_call", { toolCallId: `${n}.${call}`, title: `Read src/part-${call}.ts`, kind: "read" }),
    update("tool_call_update", {
      toolCallId: `${n}.${call}`,
      status: "completed",
      content: [{ type: "content", content: text(`const value${n} = compute(${call});\n`.repeat(40)) }],
    }),
  ]),
  ...Array.from({ length: 200 }, (_, i) => update("agent_message_chunk", { content: text(`word${i} of it `) })),
  { type: "prompt.completed", promptId: `p${n}`, reason: "end_turn" },
];

const timed = (args: string[], expected: RegExp) => async () => {
  let result;
  const ms = await timeMs(() => {
    result = spawnSync(process.execPath, args, { env: laptop.env, encoding: "utf8" });
  });
  assert.equal(result.status, 0, result.stderr);
  assert.match(result.stdout, expected);
  return ms;
};

/** Linux counts CPU time in hundredths of a second. */
function cpuMs(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

async function addPeer(name: string, home: TestHome) {
  const { link } = await home.serve();
  const host = await home.connect();
  for (let i = 0; i < sessions; i++) {
    const session = await host.create({ id: `chat-${i}`, title: `Chat ${i}` });
    await session.append(Array.from({ length: i === 0 ? 100 : 1 }, (_, n) => turn(n)).flat());
  }
  await host.close();
  await laptop.ok(["peer", "add", name, link]);
  await laptop.ok(["sync"]);
}

try {
  await addPeer("vm", peers[0]);
  const ls = timed([bin, "ls"], /vm\/chat-99/);
  const show = timed([bin, "show", "vm/chat-0"], /Take step 99.*word199/s);
  const running = await sideBySide(
    {
      "node -e 0": timed(["-e", "0"], /^$/),
      [`ls, ${sessions} sessions of a peer`]: ls,
      "show, a peer's chat of 21,200 records": show,
      "show --offline": timed([bin, "show", "vm/chat-0", "--offline"], /Take step 99/),
    },
    41,
  );
  const starting = await sideBySide({ "show, starting the daemon": () => laptop.kill("SIGTERM").then(show) }, 9);
  const base = median(running["node -e 0"]);
  printTable(
    ["command", "ms: median (least to most)", "times `node -e 0`"],
    Object.entries({ ...running, ...starting }).map(([name, ms]) => [name, spread(ms), figure(median(ms) / base)]),
  );

  if (existsSync("/proc/self/stat")) {
    const { pid } = laptop.daemon;
    for (let i = 1; i < peers.length; i++) await addPeer(`vm${i}`, peers[i]);
    // What a start leaves to do, such as its first garbage collections, is not the cost of idling.
    await sleep(15_000);
    const before = cpuMs(pid);
    await sleep(idleSeconds * 1000);
    const share = (cpuMs(pid) - before) / (idleSeconds * 1000);
    const residentKiB = Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);
    const linked = (await laptop.json(["peer", "ls"])).filter(({ state }) => state === "connected");
    assert.equal(linked.length, peers.length);
    printTable(
      ["an idle daemon", "% of one core", "resident MiB"],
      [
        [
          `linked to ${peers.length} peers of ${sessions} sessions each`,
          figure(share * 100),
          figure(residentKiB / 1024),
        ],
      ],
    );
  }
} finally {
  await Promise.all([laptop, ...peers].map((home) => home.close()));
}
