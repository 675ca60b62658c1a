import { execFileSync } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import WebSocket from "ws";
import { Channel, hasCode, linkPath, pageFromFrame, protocolVersion, socketWire, startOf, systemRuntime } from "#core";
import { daemonEnvironment } from "../../packages/cli/src/home/launch.ts";
import { TestHome } from "../../test/support/cli.ts";
import { bytesUnder, eventsAt, filesHolding, isRight } from "./records.ts";
import { type Trial, until } from "./trial.ts";

const MB = 1e6;
const sessionCount = 10_000;
const clientCount = 200;
const appendRecords = 50;
const maxResidentBytes = 400 * MB;
/** Small enough that the records overflow it. */
const copiesBytes = 256 * 2 ** 20;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** A client that follows every session and the list, keeps its link alive, and reads nothing until `drain`. */
async function stalledClient(url: string, token: string, sessions) {
  const socket = new WebSocket(url.replace("http", "ws") + linkPath);
  await once(socket, "open");
  const client = { records: 0, dropped: false, drain: () => socket.resume(), close: () => socket.terminate() };
  const frame = (each) => {
    const page = each.kind === "page" && pageFromFrame(each);
    if (page) client.records += page.end.seq - page.start.seq;
  };
  const beat = setInterval(() => channel.send({ kind: "credit", id: 0, bytes: 0 }), 1000).unref();
  const closed = () => {
    client.dropped = true;
    clearInterval(beat);
  };
  // Its clock stands still, or it would take the link for dead.
  const channel = new Channel(socketWire(socket), { ...systemRuntime, now: () => 0 }, { frame, closed });
  channel.send({ kind: "hello", version: protocolVersion, token });
  await once(socket, "message");
  socket.pause();
  channel.send({ kind: "watch", id: 0, buckets: [] });
  sessions.forEach(({ address, generation }, i) => {
    const request = { address, cursor: startOf(generation), follow: true, newest: false };
    channel.send({ kind: "attach", id: i + 1, request });
  });
  return client;
}

/**
 * A daemon with 10,000 sessions and 200 clients, for `seconds`. At 600 it takes 10 million records. Each client appends
 * to its share of the sessions and follows them, but for one, which is stalled. A mux keeps copies of everything.
 */
export async function load(trial: Trial, seconds: number) {
  // The daemon runs in the foreground here, with the environment that it gets when a command starts it.
  const home = new TestHome({ env: daemonEnvironment });
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  /** On a machine that is short of processors, either end can take a link for dead. */
  const insist = (request) =>
    request().catch((error) => {
      if (!hasCode(error, "unreachable") || stop.signal.aborted || !isRunning()) throw error;
      trial.count("requests sent again after a dropped link");
      return setTimeout(250).then(() => insist(request));
    });
  let isRunning = () => true;
  try {
    const { url, token, link, pid, running } = await home.serve(["--port", "0"]);
    isRunning = () => (running.child.exitCode ?? running.child.signalCode) === null;
    const clients = [];
    for (let i = 1; i < clientCount; i++) clients.push(await home.connect(link));
    const sessions = [];
    while (sessions.length < sessionCount) {
      const creating = clients.slice(0, sessionCount - sessions.length);
      sessions.push(
        ...(await Promise.all(creating.map((client, i) => client.create({ id: `s${sessions.length + i}` })))),
      );
    }
    const secret = "text-that-must-leave-the-disk";
    const doomed = await clients[0].create({ id: "doomed", title: secret });
    let stalling = stalledClient(url, token, sessions);
    /** Its link too can be taken for dead while this process waits for a processor. It then starts over. */
    const stalled = () => {
      stalling = stalling.then((client) => {
        if (!client.dropped) return client;
        trial.count("links of the stalled client dropped");
        return stalledClient(url, token, sessions);
      });
      return stalling;
    };
    const copies = join(trial.folder, "copies");
    const mux = trial.start();
    await mux.ask("copies", { path: copies, link, bounds: { copiesBytes } });

    const resident: number[] = [];
    let copiesPeak = 0;
    const sampling = setInterval(() => {
      resident.push(1024 * Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)])));
      copiesPeak = Math.max(copiesPeak, bytesUnder(copies));
      stalled().catch(() => {});
      if (resident.length % 30 > 0) return;
      const sizes = [resident.at(-1), bytesUnder(copies)].map((bytes) => Math.round(bytes / MB));
      console.error(`${trial.counts.acknowledged} records, ${sizes[0]} MB resident, ${sizes[1]} MB of copies`);
    }, 1000);
    stop.signal.addEventListener("abort", () => clearInterval(sampling));

    const turns = Math.ceil(seconds / 30);
    const total = sessions.length * turns * appendRecords;
    const began = Date.now();
    let followed = 0;
    const follow = async (session) => {
      for await (const { records } of session.read({ follow: true, signal: stop.signal })) {
        trial.check(isRight(session.id, records[0]), `${session.id}: record ${records[0].seq} is wrong.`);
        followed += records.length;
        if (records.at(-1).seq === turns * appendRecords) return;
      }
    };
    const append = (session, events, key: string) => insist(() => session.append(events, { key }));
    const write = async (own, offset: number) => {
      for (let step = 0; step < turns * own.length; step++) {
        await setTimeout(Math.max(0, began + ((step + offset) / (turns * own.length)) * seconds * 1000 - Date.now()));
        const [session, first] = [own[step % own.length], Math.floor(step / own.length) * appendRecords + 1];
        await append(session, eventsAt(session.id, first, appendRecords), `k${first}`);
        trial.count("acknowledged", appendRecords);
        if (offset === 0) await append(doomed, [{ type: "note", text: secret }], `k${step}`);
      }
    };
    const shares = clients.map((_, i) => sessions.filter((_, j) => j % clients.length === i));
    await Promise.all([...sessions.map(follow), ...shares.map((own, i) => write(own, i / shares.length))]);
    trial.count("seconds of appends", Math.round((Date.now() - began) / 1000));
    const quarter = (index: number) =>
      median(resident.slice((resident.length * index) / 4, (resident.length * (index + 1)) / 4));
    const [early, late] = [quarter(1), quarter(3)];

    let drained = 0;
    while (drained < total) {
      const before = drained;
      await until("more for the stalled client", async () => {
        const client = await stalled();
        client.drain();
        drained = client.records;
        return drained !== before;
      });
    }
    trial.count("lost", total - Math.min(followed, drained));
    trial.check(
      followed === total && drained === total,
      `Of ${total} records, readers got ${followed} and ${drained}.`,
    );

    await append(doomed, [{ type: "note", text: secret }], "last");
    const { bytes } = await insist(() => mux.ask("sync"));
    const holding = () => [home.folder, copies].map((folder) => filesHolding(folder, secret));
    clearInterval(sampling);
    (await stalling).close();
    trial.check(
      holding().every((files) => files.length > 0),
      "The text was not found on disk before it was deleted.",
    );
    await insist(() => doomed.remove());
    await insist(() => mux.ask("sync"));
    const gone = await until("deleted text to go", () =>
      setTimeout(3000).then(() => holding().flat().length === 0),
    ).catch(() => false);
    trial.count("files that still hold deleted text", gone ? 0 : holding().flat().length);
    trial.check(gone, `Deleted text is still in ${gone || holding().flat()}`);

    const peak = Math.max(...resident);
    const figures = {
      "resident at most": peak,
      "resident in the second quarter (median)": early,
      "resident in the last quarter (median)": late,
      "of journal on disk": bytesUnder(join(home.folder, "journal")),
      "bound on copies": copiesBytes,
      "of copies, as counted": bytes,
      "of copies on disk at most": copiesPeak,
    };
    for (const [name, amount] of Object.entries(figures)) trial.count(`MB ${name}`, Math.round(amount / MB));
    trial.check(peak < maxResidentBytes, "The daemon took too much memory.");
    trial.check(late < early * 1.1, "The daemon grew by more than a tenth.");
    trial.check(copiesPeak <= copiesBytes, "The copies took more of the disk than their bound.");
  } finally {
    stop.abort();
    await home.close();
  }
}
