// From an agent printing a chunk to a view elsewhere holding it, while 50 ACP processes stream into one daemon.

import { closeSync, fdatasyncSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { openMirror, openMux } from "#client";
import { formatLink } from "#core";
import { TestHome } from "../../test/support/cli.ts";
import { scriptedCommand } from "../../test/support/scripted-agent.ts";
import { figure, median, printTable, quantile } from "./measure.ts";

const agents = 50;
const gapMs = 50;
const chunks = 200;
const addresses = Array.from({ length: agents }, (_, i) => `vm/s${i}`);

/** Runs one turn in every session, and gives each chunk's delay. A chunk says when it was printed. */
async function measure(mux) {
  await mux.sync();
  const delaysMs = [];
  const starts = [];
  const turns = addresses.map(async (address) => {
    const session = await mux.session(address);
    const view = mux.open(address);
    let seen = session.row.lastSeq;
    const ended = new Promise((resolve) =>
      view.subscribe(() => {
        const now = process.hrtime.bigint();
        const { records } = view.getSnapshot();
        for (const { seq, event } of records.slice(records.findLastIndex(({ seq }) => seq <= seen) + 1)) {
          seen = seq;
          // Each agent first asks a question, so that all of them are up before any streams.
          if (event.type === "request.opened") starts.push(() => session.answer(event.requestId, { text: "go" }));
          if (starts.length === agents) for (const start of starts.splice(0)) void start();
          const printedAt = /^\d+/.exec(event.update?.content.text ?? "")?.[0];
          if (printedAt) delaysMs.push(Number(now - BigInt(printedAt)) / 1e6);
          if (event.type === "prompt.completed") resolve(null);
        }
      }),
    );
    await session.send(`question; stream ${chunks} ${gapMs}`);
    await ended;
    view.close();
  });
  await Promise.all(turns);
  if (delaysMs.length !== agents * chunks) throw new Error(`${delaysMs.length} of ${agents * chunks} chunks arrived.`);
  return delaysMs;
}

function syncMs(file: string) {
  const fd = openSync(file, "a");
  const samples = Array.from({ length: 200 }, () => {
    const start = performance.now();
    writeSync(fd, "x".repeat(200));
    fdatasyncSync(fd);
    return performance.now() - start;
  });
  closeSync(fd);
  return samples;
}

const [vm, laptop] = [new TestHome(), new TestHome()];
try {
  const { link } = await vm.serve();
  const host = await vm.connect();
  await host.call("agent.add", { name: "bot", command: scriptedCommand, root: vm.root });
  for (const address of addresses) await host.create({ id: address.slice(3), agent: "bot" });

  const mux = await openMux({ path: join(laptop.root, "copies"), peers: { vm: link } });
  const direct = await measure(mux).finally(() => mux.close());

  const { url } = await laptop.serve();
  const daemon = await laptop.connect();
  await daemon.call("peer.add", { name: "vm", link });
  await daemon.call("sync", {});
  const mirror = await openMirror(formatLink(url, laptop.daemon.ownerToken));
  const relayed = await measure(mirror).finally(() => mirror.close());

  const row = (name: string, samples: number[]) => [name, figure(median(samples)), figure(quantile(samples, 0.99))];
  console.log(
    `${agents} agents, each printing a chunk about every ${gapMs} ms. Every chunk is synced before it is sent.\n`,
  );
  printTable(
    ["from an agent's chunk to", "median, ms", "99th percentile, ms"],
    [
      row("a view in another process's mux, with copies on disk", direct),
      row("a view of a second daemon, as the pane has it (two hops)", relayed),
      row("(one synced write to this disk, alone)", syncMs(join(vm.root, "probe"))),
    ],
  );
} finally {
  await Promise.all([vm.close(), laptop.close()]);
}
