// What a long history costs: bytes on disk, and the time to paint the end of a copy.

import { equal } from "node:assert";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { openMux } from "../../dist/client.js";
import { TestHome } from "../../test/support/cli.ts";
import { chunks } from "./chunks.ts";
import { figure, median, printTable, quiet, sideBySide, spread, timeMs } from "./measure.ts";
import { realEvents } from "./real-events.ts";

const events = chunks(100_000, Date.now() % 1e6);

async function write(host, id: string, some: object[], count = some.length) {
  const session = await host.create({ id });
  for (let from = 0; from < count; from += 200) {
    const batch = Array.from({ length: Math.min(200, count - from) }, (_, i) => some[(from + i) % some.length]);
    await Promise.all(batch.map((event) => session.append([event])));
  }
}

async function onDisk(name: string, some: object[]) {
  const home = new TestHome();
  try {
    await home.serve();
    await write(await home.connect(), "a", some);
    const jsonLines = Buffer.byteLength(await home.ok(["export", "a"]));
    await home.ok(["stop"]);
    const sizeOf = (part) =>
      readdirSync(join(home.folder, part)).reduce((sum, file) => sum + statSync(join(home.folder, part, file)).size, 0);
    return [
      name,
      figure(sizeOf("journal") / some.length),
      figure(jsonLines / some.length),
      figure(sizeOf("journal") / jsonLines),
    ];
  } finally {
    await home.close();
  }
}

const real = await realEvents();
printTable(
  ["bytes a record", "the journal's folder", "JSON Lines", "ratio"],
  [
    await onDisk("100,000 chunks, appended one by one", events),
    ...(real ? [await onDisk("real transcripts, likewise", real)] : []),
  ],
);

const home = new TestHome();
try {
  const { link } = await home.serve();
  const host = await home.connect();
  const sizes = { thousand: 1000, million: 1_000_000 };
  for (const [id, count] of Object.entries(sizes)) await write(host, id, events, count);
  const path = join(home.root, "copies");
  const online = await openMux({ path, peers: { vm: link } });
  await online.sync();
  await online.close();
  const mux = await openMux({ path });
  await quiet();
  const rows = [];
  for (const [name, source, prefix] of [
    ["from a copy, offline", mux, "vm/"],
    ["from the journal, over its socket", host, ""],
  ]) {
    const snapshots = (id) => async () => {
      const take = async () => {
        for (let i = 0; i < 50; i++) equal((await source.snapshot(prefix + id)).lastSeq, sizes[id]);
      };
      return (await timeMs(take)) / 50;
    };
    const { thousand, million } = await sideBySide(
      { thousand: snapshots("thousand"), million: snapshots("million") },
      9,
    );
    rows.push([name, spread(thousand), spread(million), `${figure(median(million) / median(thousand))}x`]);
  }
  await mux.close();
  printTable(["a snapshot, ms", "1,000 records", "1,000,000 records", "ratio"], rows);
} finally {
  await home.close();
}
