import PQueue from "p-queue";
import * as v from "valibot";
import {
  AfterseqError,
  addressOf,
  answering,
  type CallInput,
  type CallOutput,
  type Cancel,
  everyWorkspace,
  Host,
  hasCode,
  headOf,
  inWorkspace,
  parse,
  RetentionPolicy,
  type Row,
  type Runtime,
  type Source,
  systemRuntime,
  workspaceOf,
  wrapSource,
} from "#core";
import { inMemory, type Kept } from "./kept.ts";
import { sourceOf } from "./serve.ts";

export const SavedPolicies = v.array(RetentionPolicy);
export type SavedPolicies = v.InferOutput<typeof SavedPolicies>;

/** A workspace, `everyWorkspace`, or null for the sessions in none. */
type Subject = RetentionPolicy["workspace"];
type Bounds = Omit<RetentionPolicy, "workspace">;

/** A burst of new sessions costs one sweep. It is also the least time between sweeps. */
const settleMs = 1000;
const maxPeriodMs = 10 * 60_000;
/** Deletes that are in flight together, and so share a commit. */
const deletesAtOnce = 256;

/** A workspace's own bounds, filled in from those for every workspace. */
function boundsOf(policies: readonly RetentionPolicy[], workspace: string | undefined): Bounds {
  const of = (subject: Subject): Bounds | undefined => policies.find((policy) => policy.workspace === subject);
  if (workspace === undefined) return of(null) ?? {};
  const [own, every] = [of(workspace), of(everyWorkspace)];
  return {
    idleMs: own?.idleMs ?? every?.idleMs,
    maxSessions: own?.maxSessions ?? every?.maxSessions,
    maxRunning: own?.maxRunning ?? every?.maxRunning,
  };
}

/** The cap that a session's turns share with the rest of its workspace, if there is one. */
export function turnCap(policies: readonly RetentionPolicy[], id: string): { group: string; max: number } | undefined {
  const workspace = workspaceOf(id);
  const max = boundsOf(policies, workspace).maxRunning;
  return max === undefined ? undefined : { group: inWorkspace(workspace ?? ""), max };
}

/** Of one workspace's rows, newest first, those that are past its bounds and not spared. */
function expired(rows: readonly Row[], { idleMs = Infinity, maxSessions = Infinity }: Bounds, now: number): Row[] {
  const busy = (row: Row): boolean => row.promptId !== null || row.queuedCount > 0 || row.requests.length > 0;
  return rows.filter((row, rank) => (rank >= maxSessions || now - row.updatedAt > idleMs) && !row.pinned && !busy(row));
}

export interface RetentionOptions {
  /** The runner if there is one, or else the journal. Closing the retention leaves it open. */
  source: Host | Source;
  /** Running turns are bounded by the runner's `cap`. */
  policies: Omit<RetentionPolicy, "maxRunning">[];
  /** Hears why a sweep failed. The next one tries again. */
  onError?: ((error: AfterseqError) => void) | undefined;
}

/** The source, kept within `policies`. Use it in the source's place, so that it hears of new sessions. */
export function openRetention({ source, policies, onError = () => {} }: RetentionOptions): Host {
  const kept = inMemory(
    parse(v.array(v.strictObject(v.omit(RetentionPolicy, ["maxRunning"]).entries)), policies, "policies"),
  );
  const retention = new Retention(sourceOf(source), kept, systemRuntime, onError);
  const call = answering(
    {
      "retention.set"(input) {
        if (!input.maxRunning) return retention.source.call("retention.set", input);
        throw new AfterseqError("unsupported", "In the library, running turns are bounded by the runner's `cap`.");
      },
    },
    retention.source.call,
  );
  return new Host(wrapSource(retention.source, { call }), () => retention.close());
}

/** Deletes a host's own sessions by idle time and by count. With no policy it does nothing at all. */
export class Retention {
  /** The source, with the retention calls. A session created through it has its workspace swept soon after. */
  readonly source: Source;
  readonly #own: Source;
  readonly #policies: Kept<SavedPolicies>;
  readonly #runtime: Runtime;
  readonly #report: (error: AfterseqError) => void;
  readonly #sweeps = new PQueue({ concurrency: 1 });
  readonly #timers = new Map<Subject, { dueAt: number; cancel: Cancel }>();
  #closed = false;

  /** `report` hears why a sweep in the background failed. The next one tries again. */
  constructor(own: Source, policies: Kept<SavedPolicies>, runtime: Runtime, report: (error: AfterseqError) => void) {
    this.#own = own;
    this.#policies = policies;
    this.#runtime = runtime;
    this.#report = report;
    const call = answering(
      { retention: () => policies.value, "retention.set": (input) => this.#set(input) },
      async (name, input) => {
        const output = await own.call(name, input);
        if (name === "create") this.#created(workspaceOf(addressOf(input) ?? ""));
        return output;
      },
    );
    this.source = wrapSource(own, { call });
    const planNew = (): void => {
      for (const { workspace } of policies.value) if (!this.#timers.has(workspace)) this.#plan(workspace, settleMs);
    };
    policies.changed.add(planNew);
    planNew();
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const { cancel } of this.#timers.values()) cancel();
    await this.#sweeps.onIdle();
  }

  async #set({ workspace = null, ...change }: CallInput<"retention.set">): Promise<CallOutput<"retention.set">> {
    let policy: RetentionPolicy = { workspace };
    await this.#policies.update((all) => {
      policy = { workspace };
      const old = all.find((each) => each.workspace === workspace);
      for (const bound of ["idleMs", "maxSessions", "maxRunning"] as const) {
        const value = change[bound] === undefined ? old?.[bound] : change[bound];
        if (typeof value === "number") policy[bound] = value;
      }
      const others = all.filter((each) => each !== old);
      return Object.keys(policy).length > 1 ? [...others, policy] : others;
    });
    return { ...policy, deleted: await this.#sweep(workspace) };
  }

  #created(workspace: string | undefined): void {
    if (boundsOf(this.#policies.value, workspace).maxSessions !== undefined) this.#plan(workspace ?? null, settleMs);
  }

  /** Has `subject` swept within `delayMs`. */
  #plan(subject: Subject, delayMs: number): void {
    const dueAt = this.#runtime.now() + delayMs;
    const planned = this.#timers.get(subject);
    if (this.#closed || (planned && planned.dueAt <= dueAt)) return;
    planned?.cancel();
    const cancel = this.#runtime.after(delayMs, () => {
      this.#timers.delete(subject);
      this.#sweep(subject).catch((error) => this.#report(AfterseqError.from(error)));
    });
    this.#timers.set(subject, { dueAt, cancel });
  }

  #sweep(subject: Subject): Promise<number> {
    return this.#sweeps.add(async () => {
      const { idleMs, maxSessions } = boundsOf(this.#policies.value, subject ?? undefined);
      if (this.#closed || (idleMs ?? maxSessions) === undefined) return 0;
      try {
        return await this.#delete(await this.#due(subject));
      } finally {
        const periodMs = Math.min(maxPeriodMs, Math.max(settleMs, (idleMs ?? Infinity) / 10));
        if (this.#policies.value.some(({ workspace }) => workspace === subject)) this.#plan(subject, periodMs);
      }
    });
  }

  async #due(subject: Subject): Promise<Row[]> {
    const named = subject !== null && subject !== everyWorkspace;
    const groups = new Map<string | undefined, Row[]>();
    for (const row of await this.#own.call("list", { prefix: named ? inWorkspace(subject) : "" })) {
      const workspace = workspaceOf(row.id);
      // A peer's session is its own host's to delete.
      if (row.address !== row.id || (workspace === undefined) !== (subject === null)) continue;
      const group = groups.get(workspace) ?? [];
      groups.set(workspace, group);
      group.push(row);
    }
    const now = this.#runtime.now();
    return [...groups].flatMap(([workspace, rows]) => expired(rows, boundsOf(this.#policies.value, workspace), now));
  }

  async #delete(rows: readonly Row[]): Promise<number> {
    let deleted = 0;
    const remove = async (row: Row): Promise<void> => {
      try {
        // A prompt, a pin or any other record since the list moves the head, and the journal then refuses.
        await this.#own.call("remove", { address: row.address, generation: row.generation, ifCursor: headOf(row) });
        deleted += 1;
      } catch (error) {
        if (!hasCode(error, "conflict", "not_found", "history_ended")) throw error;
      }
    };
    for (let start = 0; start < rows.length && !this.#closed; start += deletesAtOnce) {
      await Promise.all(rows.slice(start, start + deletesAtOnce).map(remove));
    }
    return deleted;
  }
}
