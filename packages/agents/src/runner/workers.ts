import {
  AfterseqError,
  agentLimits,
  type Cancel,
  hasCode,
  Lanes,
  type Row,
  type Runtime,
  type Source,
  workspaceOf,
} from "#core";
import type { Agent } from "./agent.ts";
import { isForking } from "./guard.ts";
import { isFinal, Ledger } from "./ledger.ts";
import { type Ownership, soleLease } from "./ownership.ts";
import { type Cap, Slots } from "./slots.ts";
import { Worker, type WorkerContext } from "./worker.ts";
import { retryMs } from "./writer.ts";

export interface WorkerOptions {
  /** Turns that run at once. Further prompts are accepted, and wait. */
  maxRunning?: number | undefined;
  /** A further bound on running turns, for a group of sessions. */
  cap?: Cap | undefined;
  /** How long an idle session keeps its agent. */
  idleMs?: number | undefined;
  /** Idle sessions that keep their agents. Past this, the one idle longest lets go. */
  maxIdle?: number | undefined;
  /** For several hosts on one journal. */
  ownership?: Ownership | undefined;
}

function hasWork(row: Row): boolean {
  return row.agent !== null && (row.promptId !== null || row.queuedCount > 0) && !isForking(row);
}

/** The sessions that are in memory: it loads one when there is work for it, and unloads it when it has been idle. */
export class Workers {
  readonly agents = new Map<string, Agent>();
  readonly slots: Slots;
  readonly #source: Source;
  readonly #runtime: Runtime;
  readonly #options: WorkerOptions;
  readonly #context: WorkerContext;
  readonly #lanes = new Lanes();
  readonly #loaded = new Map<string, Worker>();
  /** The timers of idle sessions, the one idle longest first. */
  readonly #idle = new Map<string, Cancel>();
  readonly #retries = new Map<string, Cancel>();
  readonly #poked = new Set<string>();
  /** Sessions whose last write may or may not have landed. */
  readonly #unsure = new Set<string>();
  #cancelWatch: Cancel | undefined;
  #closed = false;

  constructor(source: Source, runtime: Runtime, options: WorkerOptions) {
    this.#source = source;
    this.#runtime = runtime;
    this.#options = options;
    this.slots = new Slots(options.maxRunning ?? agentLimits.runningTurns, options.cap);
    this.#context = { runtime, slots: this.slots, agent: (of) => this.agent(of), poke: (at) => this.poke(at) };
  }

  /** The names of the agents that the session `id` may use. */
  offeredTo(id: string): string[] {
    const allows = ({ workspaces }: Agent): boolean => workspaces?.includes(workspaceOf(id) ?? "") ?? true;
    return [...this.agents].flatMap(([name, agent]) => (allows(agent) ? [name] : [])).sort();
  }

  agent({ id, agent: name }: Pick<Row, "id" | "agent">): Agent {
    const offered = this.offeredTo(id);
    const agent = name !== null && offered.includes(name) && this.agents.get(name);
    if (agent) return agent;
    const known = offered.length > 0 ? `It has: ${offered.join(", ")}.` : "It has none.";
    const advice = `Add it there with \`afterseq agent add ${name} -- COMMAND\`.`;
    throw new AfterseqError("agent", `The host has no agent "${name}". ${known} ${advice}`);
  }

  /** Takes up the work that the journal holds. With other hosts on it, goes on doing so as rows change. */
  async recover(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.#cancelWatch = this.#source.watch((update) => {
        resolve();
        if (update.kind === "failed") {
          if (!isFinal(update.error)) this.#cancelWatch = this.#runtime.after(retryMs, () => void this.recover());
          return;
        }
        if (!this.#options.ownership) this.#cancelWatch?.();
        for (const row of update.rows) if (hasWork(row) && !this.#retries.has(row.address)) this.poke(row.address);
        const others = update.kind === "list" ? [...this.#loaded.keys()] : update.removed;
        for (const address of others) if (this.#loaded.has(address)) this.poke(address);
      });
    });
    await Promise.all([...this.#poked].map((address) => this.#lanes.run(address, () => {})));
  }

  /** Runs `work` with the session to itself, then does whatever that has made due. */
  exclusive<T>(address: string, work: () => Promise<T>): Promise<T> {
    return this.#lanes.run(address, async () => {
      if (this.#closed) throw new AfterseqError("closed", "The host is stopping.");
      try {
        return await work();
      } catch (error) {
        if (hasCode(error, "storage", "unreachable")) this.#unsure.add(address);
        throw error;
      } finally {
        this.poke(address);
      }
    });
  }

  /**
   * The session's worker, brought up to date, or undefined if another host runs its turns. Call it within `exclusive`.
   */
  async take(row: Row): Promise<Worker | undefined> {
    const { address } = row;
    const { ownership } = this.#options;
    let worker = await this.#usable(row);
    if (!worker) {
      if (ownership && !this.agents.has(row.agent ?? "")) return undefined;
      const lease = ownership ? await ownership.acquire(row) : soleLease(this.#source);
      if (!lease) return undefined;
      worker = new Worker(row, lease, this.#context);
      this.#loaded.set(address, worker);
    }
    await worker.advance();
    return worker;
  }

  poke(address: string): void {
    if (this.#closed || this.#poked.has(address)) return;
    this.#poked.add(address);
    void this.#lanes.run(address, async () => {
      this.#poked.delete(address);
      try {
        if (!this.#closed) await this.#advance(address);
      } catch (error) {
        this.#unsure.delete(address);
        if (isFinal(error)) await this.#unload(address);
        else this.#unsure.add(address);
        // A conflict is a lease that was lost, and the work may come back to this host.
        if (!isFinal(error) || hasCode(error, "conflict")) this.#retry(address);
      }
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#cancelWatch?.();
    await this.#lanes.idle();
    for (const cancel of this.#retries.values()) cancel();
    await Promise.all([...this.#loaded.keys()].map((address) => this.#unload(address)));
  }

  async #advance(address: string): Promise<void> {
    let row = await this.#source.call("row", { address });
    const unsure = this.#unsure.delete(address);
    if (unsure) {
      await new Ledger(this.#source, address, row.generation).settle();
      row = await this.#source.call("row", { address });
    }
    if (!(await this.#usable(row)) && !hasWork(row)) return;
    const worker = await this.take(row);
    // Its holder may die, and then no row changes to say so.
    if (!worker) return this.#retry(address);
    if (unsure || this.#options.ownership) await worker.turn?.catchUp();
    if (worker.idle) this.#rest(address);
    else this.#stir(address);
  }

  /** The loaded worker, unless it can write no more or is of another generation, in which case it is unloaded. */
  async #usable({ address, generation }: Row): Promise<Worker | undefined> {
    const worker = this.#loaded.get(address);
    if (worker && (worker.broken || worker.ledger.generation !== generation)) await this.#unload(address);
    return this.#loaded.get(address);
  }

  #retry(address: string): void {
    if (this.#retries.has(address)) return;
    const again = (): void => {
      this.#retries.delete(address);
      this.poke(address);
    };
    this.#retries.set(address, this.#runtime.after(retryMs, again));
  }

  #rest(address: string): void {
    if (this.#idle.has(address)) return;
    const { idleMs = agentLimits.idleMs, maxIdle = agentLimits.idleAgents } = this.#options;
    this.#idle.set(
      address,
      this.#runtime.after(idleMs, () => this.#retire(address)),
    );
    const [oldest] = this.#idle.keys();
    if (oldest !== undefined && this.#idle.size > maxIdle) this.#retire(oldest);
  }

  #stir(address: string): void {
    this.#idle.get(address)?.();
    this.#idle.delete(address);
  }

  #retire(address: string): void {
    this.#stir(address);
    void this.#lanes.run(address, () => (this.#loaded.get(address)?.idle ? this.#unload(address) : undefined));
  }

  async #unload(address: string): Promise<void> {
    const worker = this.#loaded.get(address);
    this.#loaded.delete(address);
    this.#stir(address);
    await worker?.stop();
  }
}
