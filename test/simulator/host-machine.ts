import { ok as assert, deepStrictEqual } from "node:assert";
import { connect } from "#client";
import { openJournalAt } from "#journal";
import { runAgents } from "../../packages/agents/src/runner/index.ts";
import { readAll } from "../support/records.ts";
import type { Note } from "./checker.ts";
import { Disk } from "./disk.ts";
import { agentChat } from "./prompts.ts";
import type { Simulation } from "./simulation.ts";
import { Process } from "./world.ts";

/** What a session must hold: everything acknowledged, and perhaps what is being written. */
interface Expected {
  row;
  notes: readonly Note[];
  pending?: Note[];
  damaged?: boolean;
}

const passing = ["unreachable", "storage", "closed"];

/** A host with a real journal, and the writers that work on it. */
export class HostMachine {
  readonly name: string;
  process: Process;
  journal;
  source;
  disk: Disk;
  sessions = new Map<string, Expected>();
  /** Sessions that are being created or deleted. */
  readonly changing = new Map<string, () => Promise<void>>();
  /** How many moves it is part of at present. */
  moves = 0;
  wiped = false;
  readonly #sim: Simulation;
  readonly #checkpointBytes: number;
  #writer: { process: Process; host?: Promise<unknown> };

  constructor(sim: Simulation, name: string) {
    this.#sim = sim;
    this.name = name;
    this.disk = new Disk(sim.world);
    this.#checkpointBytes = sim.world.dice.pick([300, 3000, 1e6]);
    this.#boot(0);
  }

  get busy() {
    return !this.journal || this.changing.size > 0 || [...this.sessions.values()].some(({ pending }) => pending);
  }

  noteHeads() {
    const { checker, world } = this.#sim;
    if (!this.journal || this.process.asleep) return;
    for (const id of this.changing.keys())
      if (!this.sessions.has(id)) checker.creating(`${this.name}/${id}`, world.now);
    for (const [id, { row, notes, pending }] of this.sessions) {
      checker.current(`${this.name}/${id}`, row.generation, notes.length, notes.at(-1), world.now);
      if (pending)
        checker.current(`${this.name}/${id}`, row.generation, notes.length + pending.length, pending.at(-1), world.now);
    }
  }

  create(id: string) {
    if (this.sessions.has(id) || this.changing.has(id)) return;
    this.#change(id, async () => {
      const created = this.journal.create({ id });
      const { row } = await created.catch((error) =>
        error.code === "exists" ? this.journal.session(id) : Promise.reject(error),
      );
      this.sessions.set(id, { row, notes: [] });
      this.#sim.world.count(
        this.#sim.checker.isDisturbed(`${this.name}/${id}`) ? "recreated" : "created",
        `${this.name}/${id}`,
      );
    });
  }

  remove(id: string, recreate: boolean) {
    const session = this.sessions.get(id);
    if (!session || session.pending || this.changing.has(id)) return;
    this.#sim.checker.disturb(`${this.name}/${id}`);
    this.#sim.checker.deleted.add(session.row.generation);
    const remove = async () => {
      await this.journal
        .handle(session.row)
        .remove()
        .catch((error) => error.code === "not_found" || Promise.reject(error));
      this.sessions.delete(id);
      this.#sim.world.count("deleted", `${this.name}/${id}`);
    };
    this.#change(id, remove, () => recreate && this.create(id));
  }

  /** Deletes the agent's session. The next boot creates it again. */
  recreateAgentChat() {
    const { journal, process } = this;
    if (!journal) return false;
    this.#sim.checker.disturb(`${this.name}/${agentChat}`);
    const remove = async () => (await journal.session(agentChat)).remove();
    this.#sim.world.spawn(() =>
      remove()
        .catch(({ code }) => assert(code))
        .then(() => process.after(20, () => this.crash(false, 0))),
    );
  }

  append(id: string, count: number, text: (n: number) => string) {
    const session = this.sessions.get(id);
    if (!session || session.pending || session.damaged || this.changing.has(id)) return;
    session.pending = this.#sim.checker.write(session.row.generation, session.notes, count, text);
    this.#send(id, session);
  }

  crash(silently: boolean, downMs: number) {
    this.#stop(silently);
    this.disk.powerCut();
    this.#boot(downMs);
  }

  /** Undefined while a session is being created or deleted, since it would be unknown what the image holds. */
  image(memory: boolean) {
    if (this.changing.size > 0) return undefined;
    const sessions = new Map([...this.sessions].map(([id, session]) => [id, { ...session }]));
    return {
      host: this.name,
      sessions,
      disk: memory ? this.disk.withCache() : new Map(this.disk.durable),
      seed: memory ? this.process.dice.state : undefined,
    };
  }

  /** A memory image goes on drawing the random numbers that it drew before, and leaves its sockets half open. */
  restore({ sessions, disk, seed }, downMs: number) {
    this.#sim.checker.disturb(this.name);
    this.wiped ||= disk.size === 0;
    this.#stop(seed !== undefined);
    this.changing.clear();
    this.sessions = new Map([...sessions].map(([id, session]) => [id, { ...session }]));
    this.disk = new Disk(this.#sim.world, disk);
    this.#boot(downMs, seed);
  }

  rot() {
    const session = this.#sim.world.dice.pick([...this.sessions.values()]);
    if (!session || this.moves > 0 || !this.disk.rot(`block/${session.row.generation}/`)) return false;
    session.damaged = true;
    this.#sim.checker.disturb(this.name);
    return true;
  }

  /** The journal holds everything that was acknowledged, once, and nothing else but whole pending appends. */
  async audit(journal = this.journal) {
    for (const [id, session] of this.sessions) {
      if (session.damaged || this.changing.has(id)) continue;
      const events = (await readAll(journal.handle(session.row))).map(({ event }) => event);
      const { notes, pending = [] } = session;
      deepStrictEqual(
        events,
        events.length > notes.length ? [...notes, ...pending] : notes,
        `${this.name}/${id} is not what was written`,
      );
    }
    for (const { id } of await journal.list())
      assert(id === agentChat || this.sessions.has(id) || this.changing.has(id), `${this.name}/${id} is back`);
  }

  #stop(silently: boolean) {
    this.process.kill(silently);
    this.#writer.process.kill(silently);
    this.journal = this.source = undefined;
  }

  #boot(delayMs: number, seed?: number) {
    const { world, prompts } = this.#sim;
    const process = new Process(world, seed);
    this.process = process;
    this.#writer = { process: new Process(world) };
    const open = async () => {
      const journal = await openJournalAt(this.disk.location(process), process, {
        checkpointBytes: this.#checkpointBytes,
      });
      await this.audit(journal).catch((error) => error.code === "damaged" || Promise.reject(error));
      this.journal = prompts ? await this.#withAgent(journal) : journal;
      this.source = prompts?.observe(this.journal.source) ?? journal.source;
      for (const run of this.changing.values()) world.spawn(run);
      for (const [id, session] of this.sessions) if (session.pending) this.#send(id, session);
    };
    process.after(delayMs, () => world.spawn(() => this.#persist(process, open)));
  }

  async #withAgent(journal) {
    const { process } = this;
    const create = () =>
      journal
        .create({ id: agentChat, agent: "bot" })
        .catch((error) => error.code === "exists" || Promise.reject(error));
    await this.#persist(process, create);
    return runAgents({ source: journal, agents: { bot: this.#sim.prompts.agentOn(this) }, runtime: process });
  }

  /** Repeats `work` until it succeeds, as long as `process` lives. */
  async #persist(process: Process, work: () => Promise<void>) {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!passing.includes(error.code)) throw error;
        this.#sim.world.count("write repeated", error.code);
        await new Promise((resolve) => process.after(300, resolve));
      }
    }
  }

  #change(id: string, work: () => Promise<void>, next = () => {}) {
    const run = async () => {
      await this.#persist(this.process, work);
      this.changing.delete(id);
      next();
    };
    this.changing.set(id, run);
    if (this.journal) this.#sim.world.spawn(run);
  }

  /** Sends the pending append, under one key however often it takes, to the journal itself or over a link. */
  #send(id: string, session: Expected) {
    const { world, network } = this.#sim;
    const { journal, process } = this;
    const writer = this.#writer;
    const remote = this.#sim.remoteWriters && world.dice.chance(0.5);
    const { pending } = session;
    const attempt = async () => {
      if (remote) {
        writer.host ??= connect(network.target(writer.process, this), writer.process);
        writer.host.catch(() => (writer.host = undefined));
      }
      try {
        const host = remote ? await writer.host : journal;
        const { seq } = await host.handle(session.row).append(pending, { key: `k${pending[0].n}` });
        assert(seq === session.notes.length + pending.length, `${this.name}/${id}: acknowledged at seq ${seq}`);
        session.notes = [...session.notes, ...pending];
        world.count("appended", `${this.name}/${id} to ${seq}`);
      } catch (error) {
        if (!(error.code === "damaged" && session.damaged)) throw error;
      }
      session.pending = undefined;
    };
    if (journal) world.spawn(() => this.#persist(process, attempt));
  }
}
