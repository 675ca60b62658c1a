import { AfterseqError, formatBytes, limits, type Runtime, type StoredRow, sleep } from "#core";
import { Draft, receiptId } from "./draft.ts";
import {
  type Basis,
  type Change,
  isShared,
  type ReceiptKey,
  type SharedStore,
  type Store,
  sessionOf,
} from "./store.ts";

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
interface Waiting {
  intent: Intent<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
  refused: boolean;
  /** The result, or why it is refused. */
  outcome: unknown;
}

function decideOne(waiting: Waiting, draft: Draft): void {
  try {
    waiting.outcome = waiting.intent.decide(draft);
    waiting.refused = false;
  } catch (error) {
    waiting.outcome = error;
    waiting.refused = true;
  }
}

const tell = ({ refused, outcome, resolve, reject }: Waiting): void => (refused ? reject(outcome) : resolve(outcome));

/** A commit takes no more writes once it has this much. */
const commitBytes = 8 * 1024 * 1024;

/** With fewer writes than this, a second commit to a database costs more than working beside it saves. */
const leastSplit = 128;

interface Group {
  writes: Waiting[];
  ids: Set<string>;
}

/**
 * The journal's one writer. Writes that arrive while a commit is on its way to the disk share the next one, and so
 * share its sync. Nobody hears of a write, caller or reader, until that sync is done.
 */
export class GroupCommit {
  readonly #store: Store | SharedStore;
  readonly #runtime: Runtime;
  readonly #publish: (changes: readonly Change[]) => void;
  readonly #waiting: Waiting[] = [];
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
      this.#waiting.push({ intent, resolve, reject, refused: true, outcome: undefined });
      this.#waitingBytes += intent.bytes;
      this.#running ??= this.#run();
    });
  }

  async idle(): Promise<void> {
    await this.#running;
  }

  async #run(): Promise<void> {
    /** A database works on one commit while the next is decided, and while the writers of the last go on. */
    let flying: (Group & { landed: Promise<void> }) | undefined;
    while (this.#waiting.length > 0 || flying) {
      // Other sockets may hold writes too. And a store that syncs on this thread must leave it to them in between.
      await sleep(this.#runtime, 0);
      const before = flying;
      const group = this.#gather(before);
      flying = group && { ...group, landed: this.#settle(group) };
      await before?.landed;
      if (isShared(this.#store) && (flying?.ids.size ?? 0) >= leastSplit) continue;
      await flying?.landed;
      flying = undefined;
    }
    this.#running = undefined;
  }

  /** The writes that have waited longest, up to the first that must follow one in flight. */
  #gather(flying: Group | undefined): Group | undefined {
    const half = Math.ceil((this.#waiting.length + (flying?.writes.length ?? 0)) / 2);
    const maxSessions = isShared(this.#store) ? Math.max(leastSplit, half) : Number.POSITIVE_INFINITY;
    const ids = new Set<string>();
    let count = 0;
    let bytes = 0;
    for (const { intent } of this.#waiting) {
      if (bytes >= commitBytes || ids.size === maxSessions || flying?.ids.has(intent.id)) break;
      ids.add(intent.id);
      count += 1;
      bytes += intent.bytes;
    }
    return count > 0 ? { writes: this.#waiting.splice(0, count), ids } : undefined;
  }

  async #settle(group: Group): Promise<void> {
    const { writes } = group;
    try {
      for (const { intent } of writes) if (intent.prepare) await intent.prepare();
      for (let undecided = writes, ids = [...group.ids], losses = 0; ids.length > 0; losses++) {
        await this.#store.ready();
        // Refusals wait too: one may rest on an earlier write of this group, which is not yet on disk.
        const lost = await this.#commit(undecided, ids, losses);
        for (const waiting of undecided) if (!lost?.has(waiting.intent.id)) tell(waiting);
        undecided = lost ? undecided.filter(({ intent }) => lost.has(intent.id)) : [];
        ids = [...(lost ?? [])];
      }
    } catch (error) {
      for (const { reject } of writes) reject(AfterseqError.from(error));
    }
    for (const { intent } of writes) this.#waitingBytes -= intent.bytes;
  }

  /** Resolves with the sessions that another journal wrote to first, whose writes must be decided again. */
  async #commit(writes: Waiting[], ids: string[], losses: number): Promise<ReadonlySet<string> | undefined> {
    const store = this.#store;
    const keys: ReceiptKey[] = [];
    for (const { intent } of writes) if (intent.receipt) keys.push(intent.receipt);
    let changes: Change[] = [];
    const decide = ([rows, receipts]: Basis): Change[] => {
      const rowsById = new Map<string, StoredRow | undefined>();
      for (const id of ids) rowsById.set(id, rows[rowsById.size]);
      const receiptsById = new Map(keys.map(({ generation, key }, i) => [receiptId(generation, key), receipts[i]]));
      const draft = new Draft(rowsById, receiptsById, this.#runtime.now());
      for (const waiting of writes) decideOne(waiting, draft);
      changes = draft.changes;
      return changes;
    };
    if (isShared(store)) {
      const lost = await store.commit(ids, keys, losses, decide);
      this.#publish(lost.size > 0 ? changes.filter((change) => !lost.has(sessionOf(change))) : changes);
      // So that the next commit is sent before these writers go on.
      await sleep(this.#runtime, 0);
      return lost;
    }
    decide(await Promise.all([store.rows(ids), store.receipts(keys)]));
    if (changes.length === 0) return undefined;
    await store.commit(changes);
    this.#publish(changes);
    return undefined;
  }
}
