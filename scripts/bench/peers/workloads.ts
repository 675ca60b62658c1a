import { equal } from "node:assert";
import { join } from "node:path";
import { quantile, timeMs } from "../measure.ts";
import { type Client, type Contender, startServer } from "./contender.ts";

/** Gets a contender ready, and gives what takes one sample, and what tidies up. */
export type Workload = (contender: Contender) => Promise<{ sample(): Promise<number>; close(): Promise<unknown> }>;

let groups = 0;
const namesOf = (count: number) => {
  const group = `g${++groups}`;
  return { group, names: Array.from({ length: count }, (_, i) => `${group}-${i}`) };
};

async function readBack(client: Client, name: string, count: number) {
  const got = [];
  await client.read(name, count, (event) => got.push(event));
  return got;
}

async function checkKept(contender: Contender, client: Client, name: string, sent: object[]) {
  const got = await readBack(client, name, sent.length);
  equal(JSON.stringify(got) === JSON.stringify(sent), true, `${contender.name} kept other events`);
}

async function createAll(client: Client, names: string[]) {
  const appends = [];
  for (let i = 0; i < names.length; i += 50)
    appends.push(...(await Promise.all(names.slice(i, i + 50).map((name) => client.create(name)))));
  return appends;
}

/** Appends the events one by one, as an agent would, with a few hundred on their way. */
async function fill(client: Client, events: object[]) {
  const [name] = namesOf(1).names;
  const append = await client.create(name);
  for (let i = 0; i < events.length; i += 200) await Promise.all(events.slice(i, i + 200).map(append));
  return name;
}

/** Milliseconds to read a whole session, decoded, on a connection that is already open. */
export function catchUp(events: object[], slow: boolean): Workload {
  const expected = JSON.stringify(events);
  return async (contender) => {
    const writer = await contender.connect(contender.port);
    const name = await fill(writer, events);
    await writer.close();
    const script = join(import.meta.dirname, "slow-link.js");
    const proxy = slow ? await startServer((port) => [process.execPath, script, port, contender.port]) : undefined;
    return {
      async sample() {
        const client = await contender.connect(proxy?.port ?? contender.port);
        let got;
        const elapsedMs = await timeMs(async () => {
          got = await readBack(client, name, events.length);
        });
        await client.close();
        equal(JSON.stringify(got) === expected, true, `${contender.name} delivered other events`);
        return elapsedMs;
      },
      close: async () => proxy?.stop(),
    };
  };
}

/** Acknowledged appends a second, for `durationMs`. Afterwards the first and the last session are read back. */
export function appends(events: object[], sessions: number, inFlight: number, durationMs = 1000): Workload {
  return async (contender) => {
    const client = await contender.connect(contender.port);
    // Those have groups of their own, so that a contender which keeps a group as one stream can read them alone.
    const names = [1, Math.max(0, sessions - 2), Math.min(1, sessions - 1)].flatMap((count) => namesOf(count).names);
    const writers = await createAll(client, names);
    const sent = names.map(() => []);
    let next = 0;
    return {
      async sample() {
        const [first, until] = [next, performance.now() + durationMs];
        const loop = async (append, index) => {
          while (performance.now() < until) {
            const event = events[next++ % events.length];
            sent[index].push(event);
            await append(event);
          }
        };
        const elapsedMs = await timeMs(() =>
          Promise.all(writers.flatMap((append, index) => Array.from({ length: inFlight }, () => loop(append, index)))),
        );
        return ((next - first) / elapsedMs) * 1000;
      },
      async close() {
        for (const i of new Set([0, sessions - 1])) await checkKept(contender, client, names[i], sent[i]);
        await client.close();
      },
    };
  };
}

/** Microseconds for one append with nothing else going on, at a quantile of the events. */
export function latency(events: object[], share: number): Workload {
  return async (contender) => {
    const client = await contender.connect(contender.port);
    const [name] = namesOf(1).names;
    const append = await client.create(name);
    const sent = [];
    return {
      async sample() {
        const times = [];
        for (const event of events) times.push(await timeMs(() => append(event)));
        sent.push(...events);
        return quantile(times, share) * 1000;
      },
      close: () => checkKept(contender, client, name, sent).finally(() => client.close()),
    };
  };
}

/**
 * Deliveries a second: each of `size` connections follows each of `size` sessions, which have one append in flight each.
 * A timed round only adds up the text that came. One more round, untimed, compares what each follower got of each session.
 */
export function fanOut(events: object[], size: number, perSession: number): Workload {
  const sent = events.slice(0, perSession);
  const total = perSession * size * size;
  const charsOf = ({ update }) => update.content?.text?.length ?? 0;
  return async (contender) => {
    const { group, names } = namesOf(size);
    const writer = await contender.connect(contender.port);
    const writers = await createAll(writer, names);
    const followers = [];
    const round = { left: 0, done() {}, note(_event, _follower) {} };
    for (let i = 0; i < size; i++) {
      followers.push(await contender.connect(contender.port));
      await followers[i].follow(group, names, (event) => {
        round.note(event, i);
        if (--round.left === 0) round.done();
      });
    }
    function deliver(eventsOf: (session: number) => object[], note: typeof round.note) {
      const delivered = new Promise((done) => Object.assign(round, { left: total, done, note }));
      const write = async (append, session) => {
        for (const event of eventsOf(session)) await append(event);
      };
      return Promise.all([...writers.map(write), delivered]);
    }
    return {
      async sample() {
        let chars = 0;
        const add = (event) => (chars += charsOf(event));
        const elapsedMs = await timeMs(() => deliver(() => sent, add));
        const sentChars = sent.reduce((sum, event) => sum + charsOf(event), 0);
        equal(chars, sentChars * size * size, `${contender.name} delivered other events`);
        return (total / elapsedMs) * 1000;
      },
      async close() {
        const marked = names.map((_, session) => sent.map((event) => ({ ...event, session })));
        const reached = followers.map(() => names.map(() => 0));
        let wrong = 0;
        await deliver(
          (session) => marked[session],
          (event, follower) => {
            const due = marked[event.session]?.[reached[follower][event.session]++];
            if (JSON.stringify(event) !== JSON.stringify(due)) wrong++;
          },
        );
        await Promise.all([writer, ...followers].map((client) => client.close()));
        equal(wrong, 0, `${contender.name} delivered other events`);
      },
    };
  };
}
