// afterseq beside Redis Streams, NATS JetStream, PostgreSQL and Durable Streams, each in its own process on loopback.
// WORK and PEERS are patterns that choose rows and columns; SEED repeats a run.

import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { program } from "../../test/support/programs.ts";
import { chunks } from "./chunks.ts";
import { figure, median, printTable, quiet, sideBySide, spread } from "./measure.ts";
import { appends, catchUp, fanOut, latency } from "./peers/workloads.ts";
import { realEvents } from "./real-events.ts";

const folder = join(import.meta.dirname, "peers");
if (!existsSync(join(folder, "node_modules")))
  execSync("npm install --no-package-lock", { cwd: folder, stdio: ["ignore", 2, 2] });

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");
const collectGarbage = () => gc();

const starters = {
  redis: async (path = program("redis-server")) => path && (await import("./peers/redis.ts")).startRedis(path),
  nats: async (path = program("nats-server", "/usr/sbin")) => path && (await import("./peers/nats.ts")).startNats(path),
  postgres: async () => (await import("./peers/postgres.ts")).startPostgres(),
  durable: async () => (await import("./peers/durable-streams.ts")).startDurableStreams(),
};

const seed = Number(process.env.SEED ?? Date.now() % 1e6);
const events = chunks(100_000, seed);
const real = await realEvents(20_000);
const every = () => true;
const time = { unit: "ms", better: Math.min, against: { "": every } };
const rate = { writes: true, rounds: 3, unit: "a second", better: Math.max, against: { "": every } };
const slow = {
  ...time,
  rounds: 3,
  against: { " (uncompressed)": (peer) => !peer.compresses, " (compressed)": (peer) => peer.compresses },
};
const alone = { ...time, rounds: 3, writes: true, unit: "µs", against: { " (that sync)": (peer) => peer.syncs } };

const realWorks = () => [
  { ...time, name: "real events: catch up 20,000", workload: catchUp(real, false) },
  { ...time, name: "real events: catch up 200", workload: catchUp(real.slice(0, 200), false) },
  { ...slow, name: "real events: catch up 2,000 at 20 Mbit/s and 50 ms", workload: catchUp(real.slice(0, 2000), true) },
  { ...rate, name: "real events: appends, 1,000 sessions", workload: appends(real, 1000, 1) },
  { ...rate, name: "real events: appends, one session", workload: appends(real, 1, 500) },
  { ...rate, name: "real events: appends, 64 sessions", workload: appends(real, 64, 1) },
];

const works = [
  { ...time, name: "catch up 100,000 chunks", workload: catchUp(events, false) },
  { ...time, name: "catch up 1,000 chunks", workload: catchUp(events.slice(0, 1000), false) },
  { ...slow, name: "catch up 100,000 chunks at 20 Mbit/s and 50 ms", workload: catchUp(events, true) },
  { ...rate, name: "appends, 1,000 sessions with one in flight each", workload: appends(events, 1000, 1) },
  { ...rate, name: "appends, one session with 500 in flight", workload: appends(events, 1, 500) },
  { ...rate, name: "appends, 64 sessions with one in flight each", workload: appends(events, 64, 1) },
  ...[1000, 10_000].flatMap((count) =>
    Object.entries({ median: 0.5, "99th percentile": 0.99 }).map(([label, share]) => ({
      ...alone,
      name: `one append alone, ${label} of ${figure(count)}`,
      workload: latency(events.slice(0, count), share),
    })),
  ),
  { ...rate, name: "deliveries, 100 sessions to 100 followers each", workload: fanOut(events, 100, 50) },
  { ...rate, name: "deliveries, 10 sessions to 10 followers each", workload: fanOut(events, 10, 300) },
  ...(real ? realWorks() : []),
].filter(({ name }) => new RegExp(process.env.WORK ?? "").test(name));

async function measure({ name, unit, better, against, workload, rounds, writes }, contenders) {
  const skipped = contenders.filter(({ skips }) => !process.env.ALL && skips?.test(name));
  const failed = new Set(skipped);
  /** A peer that cannot do a piece of work is shown as failed. afterseq failing ends the run. */
  const attempt = async (contender, work) => {
    if (failed.has(contender)) return undefined;
    return work().catch((error) => {
      if (contender === contenders[0]) throw error;
      console.error(`  ${contender.name} failed: ${error.message.slice(0, 200)}`);
      failed.add(contender);
      process.exitCode = 1;
    });
  };
  const ready = [];
  for (const contender of contenders) ready.push(await attempt(contender, () => workload(contender)));
  await quiet(contenders[0].lingerMs);
  const sampler = (contender, i) => () =>
    attempt(contender, async () => {
      collectGarbage();
      await quiet();
      const sample = await ready[i].sample();
      if (writes && contender.lingerMs) await quiet(contender.lingerMs);
      return sample;
    });
  const samples = await sideBySide(
    Object.fromEntries(contenders.map((each, i) => [each.name, sampler(each, i)])),
    rounds,
  );
  for (const [i, contender] of contenders.entries()) await attempt(contender, async () => ready[i].close());
  const ours = median(samples.afterseq);
  const ratios = Object.entries(against).flatMap(([label, counts]) => {
    const rivals = contenders
      .slice(1)
      .filter((peer) => counts(peer) && !failed.has(peer))
      .map(({ name }) => median(samples[name]));
    return rivals.length > 0
      ? `${figure(better === Math.max ? ours / better(...rivals) : better(...rivals) / ours)}x${label}`
      : [];
  });
  return [
    `${name}, ${unit}`,
    ...contenders.map((each) =>
      skipped.includes(each) ? "not run" : failed.has(each) ? "failed" : spread(samples[each.name]),
    ),
    ratios.join(", "),
  ];
}

const contenders = [];
try {
  contenders.push(await (await import("./peers/afterseq.ts")).startAfterseq());
  for (const [name, start] of Object.entries(starters)) {
    const contender = new RegExp(process.env.PEERS ?? "").test(name) && (await start());
    if (contender) contenders.push(contender);
  }
  console.log(`Seed ${seed}. Each cell is the median, then the least and the most.\n`);
  const rows = [];
  for (const work of works) {
    console.error(`${work.name}…`);
    rows.push(await measure(work, contenders));
    console.error(`  ${rows.at(-1).slice(1).join(" | ")}`);
  }
  printTable(["work", ...contenders.map(({ name }) => name), "afterseq against the best peer"], rows);
} finally {
  await Promise.all(contenders.map((contender) => contender.stop()));
}
process.exit();
