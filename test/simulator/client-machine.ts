import { ok as assert, deepStrictEqual } from "node:assert";
import { openMirror, openMux } from "#client";
import { Disk } from "./disk.ts";
import { agentChat } from "./prompts.ts";
import type { Simulation } from "./simulation.ts";
import { Process } from "./world.ts";

/** A machine with a real mux, and the people who look at it. With `upstream`, a mirror of that machine. */
export class ClientMachine {
  readonly name: string;
  readonly disk: Disk;
  process: Process;
  mux;
  source;
  /** Whether a bound, the user or damage may have taken records out of its copies. */
  lossy: boolean;
  /** Whether a copy may have gone back, and its views with it. */
  setBack = false;
  /** Sessions that a crash took off its list before they were ever saved. A mirror drops what a list lacks. */
  readonly forgotten = new Set<string>();
  #listedAtCrash: string[] = [];
  #audited = false;
  readonly #sim: Simulation;
  readonly #upstream: ClientMachine | undefined;
  readonly #bounds;
  #views = new Map<string, { view; seen }>();
  #tails = new Map<string, { records: unknown[] }>();
  /** Events that `sync` has said are on its disk. */
  readonly #had = new Set<number>();
  /** Whether it had yet to meet one of its peers before this step, and the copies that it rescued in such steps. */
  #blind = false;
  readonly #rescuedBlind = new Set<string>();

  constructor(sim: Simulation, name: string, upstream?: ClientMachine) {
    const { dice } = sim.world;
    this.#sim = sim;
    this.name = name;
    this.#upstream = upstream;
    this.disk = new Disk(sim.world);
    this.lossy = dice.chance(0.35);
    this.#bounds = this.lossy
      ? { copyBytes: dice.int(500, 1500), copiesBytes: dice.int(1000, 3000), keptBytes: dice.pick([600, 3000, 1e6]) }
      : {};
    if (this.lossy) sim.world.count("tiny bounds");
    this.#boot(0);
  }

  get running() {
    return this.mux !== undefined && !this.process.asleep;
  }

  crash(silently: boolean, downMs: number) {
    this.process.kill(silently);
    this.#listedAtCrash = this.#listed();
    this.disk.powerCut();
    this.mux = this.source = undefined;
    this.#views = new Map();
    this.#tails = new Map();
    this.#boot(downMs);
  }

  toggleView(address: string) {
    const open = this.#views.get(address);
    open?.view.close();
    if (this.#views.delete(address)) return;
    const view = this.mux.open(address);
    this.#views.set(address, { view, seen: view.getSnapshot() });
    this.#sim.world.count("view opened", `${this.name} ${address}`);
  }

  loadOlder() {
    for (const { view } of this.#views.values()) this.#sim.world.spawn(() => view.loadOlder());
  }

  /** Follows a session as `tail -f` does: every record once, or an error if its history ends. */
  tail(address: string) {
    const { world, checker } = this.#sim;
    const tails = this.#tails;
    if (tails.has(address)) return;
    const tail = { records: [] };
    tails.set(address, tail);
    world.spawn(async () => {
      const session = await this.mux.session(address).catch(() => undefined);
      try {
        for await (const { records } of session?.read({ follow: true }) ?? []) {
          tail.records.push(...records);
          assert(
            tail.records[0].seq === 1 && records.every(({ event }) => event.n),
            `${this.name} tail ${address} skipped`,
          );
          checker.run(tail.records.slice(-records.length - 1), session.generation, `${this.name} tail ${address}`);
        }
      } catch (error) {
        if (error.code === "closed" && this.#audited) return;
        const expected = ["history_ended", "damaged"].includes(error.code);
        if (!expected || !(checker.isDisturbed(address) || this.setBack)) throw error;
        world.count("tail ended with its history");
      }
      tails.delete(address);
    });
  }

  /** After `sync`, the copies have whatever was acknowledged before it. */
  sync(host) {
    const { world, checker } = this.#sim;
    const { mux } = this;
    const acknowledged = [...host.sessions].map(([id, { notes }]) => [`${host.name}/${id}`, notes]);
    world.spawn(async () => {
      if (
        !(await mux.sync(this.#upstream ? undefined : host.name).then(
          () => true,
          ({ code }) => !code && assert.fail("no code"),
        ))
      )
        return;
      world.count("synced", this.name);
      if (this.#upstream) return;
      for (const [address, notes] of acknowledged) {
        if (this.lossy || checker.isDisturbed(address)) continue;
        for (const { n } of notes) this.#had.add(n);
        const copy = await mux.call("copy", { address });
        assert(
          this.lossy || checker.isDisturbed(address) || (copy?.end.seq ?? 0) >= notes.length,
          `${this.name}: ${address} is behind after sync`,
        );
      }
    });
  }

  snapshot(address: string) {
    const { world, checker } = this.#sim;
    world.spawn(async () => {
      const snapshot = await this.mux
        .snapshot(address)
        .catch((error) => (error.code ? undefined : Promise.reject(error)));
      if (snapshot) checker.run(snapshot.records, snapshot.row.generation, `${this.name} snapshot ${address}`);
    });
  }

  /** Runs after every step of the world. */
  check() {
    if (!this.running) return;
    const { world, checker, moves } = this.#sim;
    if (moves && !this.#upstream) {
      const rows = this.#blind ? this.mux.rows().getSnapshot() : [];
      for (const { address, rescued } of rows) if (rescued) this.#rescuedBlind.add(address);
      this.#blind = this.mux
        .peers()
        .getSnapshot()
        .some(({ hostId }) => hostId === null);
    }
    for (const [address, open] of this.#views) {
      const now = open.view.getSnapshot();
      const where = `${this.name} view ${address}`;
      if (now !== open.seen) {
        if (now.records !== open.seen.records || now.row?.generation !== open.seen.row?.generation)
          checker.run(now.records, now.row?.generation, where);
        const dropped = now.records.length === 0 && this.#upstream?.forgotten.has(open.view.address);
        if (!this.setBack && !this.#upstream?.setBack && !dropped) checker.progress(address, open.seen, now, where);
        if (now.records[0]?.seq > open.seen.records.at(-1)?.seq + 1) world.count("view jumped");
        if (now.freshness === "live" && open.seen.freshness !== "live")
          world.count(this.#upstream ? "live over two hops" : "live", where);
        open.seen = now;
      }
      if (now.freshness === "live")
        checker.live(now.row.address, now.row.generation, now.records.at(-1), this.#upstream ? 2 : 1, world.now, where);
    }
  }

  /** What is still not as the hosts have it. */
  lagging() {
    if (!this.running) return `${this.name} is down`;
    const rows = new Map(
      this.mux
        .rows()
        .getSnapshot()
        .filter(({ rescued }) => !rescued)
        .map((row) => [row.address, row]),
    );
    for (const host of this.#sim.hosts) {
      for (const id of this.#sim.ids) {
        const address = `${host.name}/${id}`;
        const [expected, row] = [host.sessions.get(id), rows.get(address)];
        // A view follows its session when that moves.
        const view = [...this.#views.values()].find(({ view }) => view.address === address)?.view.getSnapshot();
        if (row?.error && row.freshness === "stale" && this.#isStuck(row.error)) continue;
        const tail = this.#tails.get(address);
        if (!expected && (row || view?.records.length || tail))
          return `${this.name} still has ${address}: ${JSON.stringify(row)}`;
        if (!expected) continue;
        const { length } = expected.notes;
        if (row?.generation !== expected.row.generation || row.lastSeq !== length || row.freshness !== "live")
          return `${this.name} row ${address}: ${JSON.stringify(row)}`;
        const last = view?.records.at(-1);
        const viewed =
          view?.freshness === "live" &&
          (last?.seq ?? 0) === length &&
          (last?.event.n ?? expected.notes.at(-1)?.n) === expected.notes.at(-1)?.n;
        if (view && !viewed)
          return `${this.name} view ${address} is ${view.freshness} at ${last?.seq}: ${view.error} ${view.olderError}`;
        if (tail && tail.records.length !== length) return `${this.name} tail ${address} is at ${tail.records.length}`;
      }
    }
    return undefined;
  }

  /** Once all is quiet: reopens the store with no network, and checks what is on it. */
  async audit() {
    const { world, checker, hosts } = this.#sim;
    this.#audited = true;
    // A link may still be half open, or a copy may have no room to be rescued.
    const sync = (tries) =>
      this.mux
        .sync()
        .catch((error) =>
          error.code === "unreachable" && tries > 0 ? sync(tries - 1) : this.#isStuck(error) || Promise.reject(error),
        );
    if (!this.#upstream) await sync(2);
    const rows = this.mux.rows().getSnapshot();
    const stuck = new Set(rows.filter(({ error }) => error && this.#isStuck(error)).map(({ address }) => address));
    await this.mux.close();
    const nowhere = { dial: () => new Promise(() => {}) };
    const mux = await this.#open(this.process, nowhere, {});
    const has = new Set<number>();
    for (const row of mux.rows().getSnapshot()) {
      if (row.id === agentChat) continue;
      const { records } = await mux.snapshot(row.address, { records: 100_000 }).catch((error) => {
        if (error.code === "damaged" && this.setBack) return { records: [] };
        throw error;
      });
      checker.run(records, row.generation, `${this.name} copy ${row.address}`);
      for (const { event } of records) has.add(event.n);
      if (this.#upstream) continue;
      if (records.some(({ event }) => event.type === "afterseq.stub")) world.count("stub kept");
      if (row.rescued) {
        const suspects = this.#sim.moves ? hosts.map(({ name }) => name) : row.rescued.from.split("/", 1);
        checker.rescued(row.rescued, suspects, this.#rescuedBlind.has(row.address), this.name);
        world.count(`rescued as ${row.rescued.reason}`);
      } else if (!this.lossy && !stuck.has(row.address)) {
        const [host, id] = row.address.split("/");
        deepStrictEqual(
          records.map(({ event }) => event),
          hosts.find(({ name }) => name === host).sessions.get(id).notes,
          `${this.name} copy ${row.address}`,
        );
      } else if (records.length < row.lastSeq) {
        world.count("copy cut by a bound");
      }
    }
    if (!this.lossy) checker.kept(this.#had, has, this.name);
    if (!this.#upstream) {
      const { bytes, keptBytes, maxBytes } = await mux.call("copies", {});
      const onDisk = [...this.disk.durable].reduce(
        (sum, [key, value]) => sum + (key.startsWith("block/") ? value.length - 4 : 0),
        0,
      );
      assert(bytes <= maxBytes, `${this.name} keeps ${bytes} bytes of ${maxBytes}`);
      assert(
        this.setBack || onDisk === bytes + keptBytes,
        `${this.name} counts ${bytes + keptBytes} bytes and has ${onDisk}`,
      );
    }
    await mux.close();
  }

  /** With no room to rescue it, a copy stays where it is, as does one that moved to a host which was then wiped. */
  #isStuck({ message }) {
    return message.includes("used up") || (message.includes("moved") && this.#sim.hosts.some(({ wiped }) => wiped));
  }

  #listed() {
    return this.mux
      .rows()
      .getSnapshot()
      .map(({ address }) => address);
  }

  #open(process: Process, upstream, peers) {
    const options = { location: this.disk.location(process), runtime: process, bounds: this.#bounds };
    return this.#upstream ? openMirror(upstream, options) : openMux({ ...options, peers });
  }

  #boot(delayMs: number) {
    const { world, network, hosts } = this.#sim;
    const process = new Process(world);
    this.process = process;
    const peers = Object.fromEntries(hosts.map((host) => [host.name, network.target(process, host)]));
    process.after(delayMs, () =>
      world.spawn(async () => {
        this.mux = await this.#open(process, this.#upstream && network.target(process, this.#upstream), peers);
        this.source = this.mux.source;
        const listed = this.#listed();
        for (const address of this.#listedAtCrash) if (!listed.includes(address)) this.forgotten.add(address);
      }),
    );
  }
}
