// npm run faults:postgres [SECONDS]
// Three daemons share a database that has a synchronous standby. Clients append to 1,000 sessions and prompt agents
// through any of them, while daemons are killed and frozen and the database restarts, crashes and fails over. Then
// the whole history is checked against what the clients were told.

import { fork } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { runAgents } from "#agents";
import { connect } from "#client";
import { advance, hasCode, limits, parseCursor, sameCursor, startOf, systemRuntime, within, wrapSource } from "#core";
import { openJournal } from "#journal";
import { serve } from "#server";
import { PostgresProxy, TestPostgres } from "../test/support/postgres.ts";
import { readAll } from "../test/support/records.ts";

const sessionCount = 1000;
const chatCount = 30;
const token = "0".repeat(48);
const pick = <T>(items: T[]) => items[Math.floor(Math.random() * items.length)];

/** Its agent signs each chunk, so that the history shows who wrote it. */
async function runDaemon(db: string, port: number) {
  const journal = await openJournal({ db });
  const acquire = async ({ id, generation }) => {
    const lease = await journal.leases.acquire(id, generation);
    const append = (request) =>
      lease.append(request).catch((error) => {
        if (/no longer holds the lease/.test(error.message)) process.send("fenced");
        throw error;
      });
    return lease && { ...lease, source: wrapSource(journal.source, { append }) };
  };
  // It pays no heed to the turn's signal: only the fence stops it.
  const agent = async (turn) => {
    for (let i = 0; i < 20; i++) await Promise.all([turn.say(`${process.pid} ${turn.promptId} ${i}`), sleep(100)]);
  };
  const source = await runAgents({ source: journal, agents: { agent }, ownership: { acquire } });
  process.on("disconnect", () => process.exit());
  process.send((await serve({ source, port, token })).port);
}

class Daemon {
  child: ReturnType<typeof fork>;
  port = 0;
  /** How many of its writes the fence has refused. */
  fenced = 0;

  async start(db: string) {
    this.child = fork(import.meta.filename, ["daemon", db, String(this.port)]);
    const ended = once(this.child, "exit").then(() => Promise.reject(new Error("A daemon ended as it started.")));
    const listening = new Promise((resolve) => this.child.on("message", (port) => port !== "fenced" && resolve(port)));
    this.port = await Promise.race([listening, ended]);
    this.child.on("message", () => this.fenced++);
  }

  async kill() {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
  }
}

/** Whatever is wrong with one session's history, by kind. */
function faultsOf(session, records, acknowledged: Map<string, string | undefined>) {
  const faults = [];
  const places = new Map();
  const place = (name, cursor) => (places.has(name) ? faults.push("doubled") : places.set(name, cursor));
  let cursor = startOf(session.generation);
  let turn: { promptId: string; pid?: string } | undefined;
  for (const record of records) {
    const { event } = record;
    cursor = advance(cursor, record);
    if (record.seq !== cursor.seq) faults.push("gaps");
    if (event.type === "note") place(event.name ?? event.update.content.text, cursor);
    if (event.type === "prompt.submitted") {
      place(event.promptId, cursor);
      if (turn) faults.push("turns not closed once");
      turn = { promptId: event.promptId };
    } else if (event.type === "prompt.completed") {
      if (turn?.promptId !== event.promptId) faults.push("turns not closed once");
      turn = undefined;
    } else if (event.type === "agent.update") {
      const [pid, promptId] = event.update.content.text.split(" ");
      place(event.update.content.text, cursor);
      if (turn) turn.pid ??= pid;
      if (turn?.promptId !== promptId || turn.pid !== pid) faults.push("written by a fenced owner");
    }
  }
  if (turn) faults.push("turns not closed once");
  for (const [name, told] of acknowledged) {
    if (!places.has(name) || (told && !sameCursor(places.get(name), parseCursor(told)))) faults.push("lost");
  }
  return faults;
}

async function run(seconds: number, closers: (() => unknown)[]) {
  const synchronous = "synchronous_standby_names = '*'";
  const withStandby = async (server: TestPostgres) => {
    const standby = await server.standby();
    closers.push(() => standby.close());
    return standby;
  };
  let primary = await TestPostgres.create();
  closers.push(primary.close.bind(primary));
  const database = await primary.database();
  primary.configure(synchronous);
  await primary.sql("postgres", "select pg_reload_conf()");
  let standby = await withStandby(primary);
  const proxy = await PostgresProxy.create(primary);
  closers.push(() => proxy.close());
  const db = proxy.url(database);
  const daemons = [new Daemon(), new Daemon(), new Daemon()];
  closers.push(() => Promise.all(daemons.map((daemon) => daemon.kill())));
  await Promise.all(daemons.map((daemon) => daemon.start(db)));
  const hosts = await Promise.all(daemons.map(({ port }) => connect(`http://127.0.0.1:${port}/#token=${token}`)));
  closers.push(() => Promise.all(hosts.map((host) => host.close())));

  const sessions = await Promise.all(
    Array.from({ length: sessionCount }, (_, i) =>
      pick(hosts).create({ id: `s${i}`, agent: i < chatCount ? "agent" : undefined }),
    ),
  );
  const acknowledged = sessions.map(() => new Map());
  let going = true;
  /** Tries one daemon after another. One that is frozen keeps the request, and acts on it when it wakes. */
  const persist = async (row, work) => {
    for (; ; await sleep(200)) {
      const result = await within(systemRuntime, 4000, work(pick(hosts).handle(row))).catch((error) => {
        if (!hasCode(error, "unreachable", "storage", "busy")) throw error;
      });
      if (result) return result;
    }
  };
  const write = async ({ row }, i) => {
    for (let n = 0; going; n++) {
      const name = `n${n}`;
      // Half are chunks, which are stored in a way of their own.
      const note = [n % 4 < 2 ? { type: "note", name } : { type: "note", update: { content: { text: name } } }];
      if (i < chatCount) {
        await persist(row, (session) => session.send("go", { promptId: name }));
        acknowledged[i].set(name, undefined);
      } else if (n % 2 === 0) {
        acknowledged[i].set(name, (await persist(row, (session) => session.append(note, { key: name }))).cursor);
      } else {
        // Without a key it is sent once, and must not be doubled by a daemon's own retries.
        const appended = await pick(hosts)
          .handle(row)
          .append(note)
          .catch(() => undefined);
        if (appended) acknowledged[i].set(name, appended.cursor);
      }
      await sleep(Math.random() * (i < chatCount ? 6000 : 1000));
    }
  };
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  closers.push(() => stop.abort());
  const followed = sessions.slice(chatCount - 10, chatCount + 20).map(({ row }) => {
    const seen = { row, records: [], error: undefined };
    (async () => {
      const pages = pick(hosts).handle(row).read({ follow: true, signal: stop.signal });
      for await (const { records } of pages) seen.records.push(...records);
    })().catch((error) => (seen.error = error));
    return seen;
  });

  const faults = {
    async "SIGKILL a daemon"() {
      const daemon = pick(daemons);
      await daemon.kill();
      await daemon.start(db);
    },
    async "SIGSTOP a daemon past its leases"() {
      const { child } = pick(daemons);
      child.kill("SIGSTOP");
      await sleep(limits.silenceMs + 4000);
      child.kill("SIGCONT");
    },
    "restart the database": () => primary.stop().then(() => primary.start()),
    "crash the database": () => primary.stop("immediate").then(() => primary.start()),
    "cut every connection to it": () => proxy.cut(),
    async "swallow its traffic, closing nothing"() {
      proxy.silent = true;
      await sleep(limits.silenceMs + 2000);
      // A stream that has lost bytes cannot go on.
      proxy.cut();
      proxy.silent = false;
    },
    async "fail over to the standby"() {
      await primary.stop("immediate");
      await standby.promote();
      primary = proxy.target = standby;
      standby = await withStandby(primary);
    },
  };
  const disturb = async () => {
    for (const end = Date.now() + seconds * 1000; Date.now() < end; ) {
      for (const [name, fault] of Object.entries(faults).sort(() => Math.random() - 0.5)) {
        await sleep(3000 + Math.random() * 4000);
        console.error(`${acknowledged.reduce((sum, { size }) => sum + size, 0)} acknowledged; ${name}`);
        await fault();
      }
    }
    going = false;
  };
  await Promise.all([disturb(), ...sessions.map(write)]);

  const journal = await openJournal({ db });
  closers.push(() => journal.close());
  const settled = async () => {
    const rows = new Map((await journal.list()).map((row) => [row.id, row]));
    const caughtUp = followed.every(({ row, records, error }) => error || records.length === rows.get(row.id).lastSeq);
    return caughtUp && [...rows.values()].every(({ promptId, queuedCount }) => promptId === null && queuedCount === 0);
  };
  for (const end = Date.now() + 120_000; !(await settled()) && Date.now() < end; ) await sleep(500);
  const histories = await Promise.all(sessions.map(({ row }) => readAll(journal.handle(row))));
  const found = histories.flatMap((records, i) => faultsOf(sessions[i], records, acknowledged[i]));
  for (const { row, records, error } of followed) {
    const history = histories[sessions.findIndex(({ id }) => id === row.id)];
    if (error || JSON.stringify(records) !== JSON.stringify(history)) found.push("followers misled");
    if (error) console.error(error);
  }
  found.push(...(await journal.verify()).damage.map(() => "damaged"));
  if (daemons.some(({ child }) => child.exitCode !== null)) found.push("daemons that crashed");

  const turns = histories.flat().filter(({ event }) => event.type === "prompt.completed");
  const interrupted = turns.filter(({ event }) => event.reason === "interrupted").length;
  console.log(`${histories.flat().length} records, ${turns.length} turns, ${interrupted} of them interrupted`);
  for (const kind of new Set(["lost", "doubled", "written by a fenced owner", ...found])) {
    console.log(`${found.filter((each) => each === kind).length} ${kind}`);
  }
  const fenced = daemons.reduce((sum, daemon) => sum + daemon.fenced, 0);
  console.log(`${fenced} writes of such owners refused`);
  if (interrupted === 0 || fenced === 0) console.log("No fault cost a daemon its turn, so this run proves too little.");
  return found.length === 0 && interrupted > 0 && fenced > 0;
}

if (process.argv[2] === "daemon") {
  await runDaemon(process.argv[3], Number(process.argv[4]));
} else {
  const closers = [];
  const interrupted = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]).then(() => false);
  const passed = await Promise.race([run(Number(process.argv[2] ?? 120), closers).catch(console.error), interrupted]);
  for (const close of closers.reverse()) await close();
  process.exit(passed ? 0 : 1);
}
