import { AfterseqError, formatBytes, limits, type Runtime, type StoredRow } from "#core";
import { Draft, receiptId } from "./draft.ts";
import { type Change, isShared, type ReceiptKey, type SharedStore, type Store, sessionOf } from "./store.ts";

export interface Intent<T> {
  /** The session that it reads and writes. */
  id: string;
  /** The idempotency key that it looks up. */
  receipt?: ReceiptKey | undefined;
  bytes: number;
  /** Slow work that must be done before `decide`, and in its turn, so that later writes do not overtake it. */
  prepare?: (() => Promise<void>) | undefined;
  /** Runs in its turn, and again if another journal got there first. Throwing refuses this write alone. */
  decide(draft: Draft): T;
}

export type Write = <T>(intent: Intent<T>) => Promise<T>;

/** A write, and what was decided about it, which its caller hears only once that is on disk. */
class Waiting<T> {
  readonly intent: Intent<T>;
  readonly reject: (error: unknown) => void;
  readonly #resolve: (result: T) => void;
  #outcome: { result: T } | { error: unknown } | undefined;

  constructor(intent: Intent<T>, resolve: (result: T) => void, reject: (error: unknown) => void) {
    this.intent = intent;
    this.#resolve = resolve;
    this.reject = reject;
  }

  decide(draft: Draft): void {
    try {
      this.#outcome = { result: this.intent.decide(draft) };
    } catch (error) {
      this.#outcome = { error };
    }
  }

  tell(): void {
    if (this.#outcome && "result" in this.#outcome) this.#resolve(this.#outcome.result);
    else this.reject(this.#outcome?.error);
  }
}

type AnyWaiting = Pick<Waiting<unknown>, "intent" | "reject" | "decide" | "tell">;

/** A commit takes no more writes once it has this much. */
const commitBytes = 8 * 1024 * 1024;

/**
 * The journal's one writer. Writes that arrive while a commit is on its way to the disk share the next one, and so
 * share its sync. Nobody hears of a write, caller or reader, until that sync is done.
 */
export class GroupCommit {
  readonly #store: Store | SharedStore;
  readonly #runtime: Runtime;
  readonly #publish: (changes: readonly Change[]) => void;
  readonly #waiting: AnyWaiting[] = [];
  #waitingBytes = 0;
  #running: Promise<void> | undefined;

  constructor(store: Store | SharedStore, runtime: Runtime, publish: (changes: readonly Change[]) => void) {
    this.#store = store;
    this.#runtime = runtime;
    this.#publish = publish;
  }

  write<T>(intent: Intent<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#waitingBytes + intent.bytes > limits.pendingAppendBytes) {
        const limit = formatBytes(limits.pendingAppendBytes);
        throw new AfterseqError("busy", `More than ${limit} of appends are waiting for the disk. Wait for some first.`);
      }
      this.#waiting.push(new Waiting(intent, resolve, reject));
      this.#waitingBytes += intent.bytes;
      this.#running ??= this.#run();
    });
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  async #run(): Promise<void> {
    await new Promise<void>((resolve) => this.#runtime.soon(resolve));
    while (this.#waiting.length > 0) {
      let count = 0;
      let bytes = 0;
      for (const { intent } of this.#waiting) {
        if (bytes >= commitBytes) break;
        count += 1;
        bytes += intent.bytes;
      }
      const group = this.#waiting.splice(0, count);
      try {
        await this.#commit(group);
      } catch (error) {
        for (const { reject } of group) reject(AfterseqError.from(error));
      }
      this.#waitingBytes -= bytes;
    }
    this.#running = undefined;
  }

  async #commit(group: AnyWaiting[]): Promise<void> {
    const store = this.#store;
    for (const { intent } of group) if (intent.prepare) await intent.prepare();
    for (let undecided = group, losses = 0; undecided.length > 0; losses++) {
      await store.ready();
      const draft = await this.#draftFor(undecided, losses);
      // Refusals wait too: one may rest on an earlier write of this group, which is not yet on disk.
      for (const waiting of undecided) waiting.decide(draft);
      const lost = await this.#land(draft.changes);
      for (const waiting of undecided) if (!lost?.has(waiting.intent.id)) waiting.tell();
      undecided = lost ? undecided.filter(({ intent }) => lost.has(intent.id)) : [];
    }
  }

  /** Resolves with the sessions that another journal wrote to first, whose writes must be decided again. */
  async #land(changes: Change[]): Promise<ReadonlySet<string> | undefined> {
    if (isShared(this.#store)) {
      const lost = await this.#store.commit(changes);
      this.#publish(changes.filter((change) => !lost.has(sessionOf(change))));
      return lost;
    }
    if (changes.length === 0) return undefined;
    await this.#store.commit(changes);
    this.#publish(changes);
    return undefined;
  }

  async #draftFor(group: AnyWaiting[], losses: number): Promise<Draft> {
    const store = this.#store;
    const rowsById = new Map<string, StoredRow | undefined>();
    const keys: ReceiptKey[] = [];
    for (const { intent } of group) {
      rowsById.set(intent.id, undefined);
      if (intent.receipt) keys.push(intent.receipt);
    }
    const ids = [...rowsById.keys()];
    const [rows, receipts] = await (isShared(store)
      ? store.basis(ids, keys, losses)
      : Promise.all([store.rows(ids), store.receipts(keys)]));
    let index = 0;
    for (const id of ids) rowsById.set(id, rows[index++]);
    return new Draft(
      rowsById,
      new Map(keys.map(({ generation, key }, i) => [receiptId(generation, key), receipts[i]])),
      this.#runtime.now(),
    );
  }
}
