// A lease is a field of its session's row, so the commit that would write for a former holder is the one that finds
// another epoch there. Clocks only decide when a holder is given up for dead, never what is written.

import { type AppendRequest, type Cursor, hasCode, type Lease, type Leases, type Runtime, type StoredRow } from "#core";
import { type Claim, checkNotFrozen, type Draft, holds } from "./draft.ts";
import type { Write } from "./group-commit.ts";
import { isShared, type SharedStore, type Store } from "./store.ts";

type Append = (request: AppendRequest, claim: Claim) => Promise<Cursor>;

interface Held {
  generation: string;
  epoch: number;
  over: AbortController;
}

const releaseRetryMs = 1000;

export class JournalLeases implements Leases {
  readonly #store: Store | SharedStore;
  readonly #runtime: Runtime;
  readonly #write: Write;
  readonly #append: Append;
  readonly #holder: string;
  readonly #held = new Map<string, Held>();

  constructor(store: Store | SharedStore, runtime: Runtime, write: Write, append: Append) {
    this.#store = store;
    this.#runtime = runtime;
    this.#write = write;
    this.#append = append;
    this.#holder = isShared(store) ? store.holder : runtime.newId();
    // If the store fails during the review, that is another reset.
    store.resets.add(() => void this.#review().catch(() => {}));
  }

  async acquire(id: string, generation: string): Promise<Lease | undefined> {
    const [seen] = await this.#store.rows([id]);
    const holder = seen?.lease?.holder;
    if (holder && (await this.#isAlive(id, holder))) return undefined;
    const decide = (draft: Draft): number | undefined => {
      const row = draft.fenced(id, generation);
      checkNotFrozen(row);
      if (row.lease?.holder && row.lease.epoch !== seen?.lease?.epoch) return undefined;
      const epoch = (row.lease?.epoch ?? 0) + 1;
      draft.put({ ...row, lease: { epoch, holder: this.#holder } });
      return epoch;
    };
    const epoch = await this.#write({ id, bytes: 0, decide });
    if (epoch === undefined) return undefined;
    const held = { generation, epoch, over: new AbortController() };
    this.#held.set(id, held);
    return {
      epoch,
      lost: held.over.signal,
      append: (request) => this.#append(request, { epoch, holder: this.#holder }),
      release: () => this.#release(id, held),
    };
  }

  /** A session's row after a commit, this journal's or another's. */
  changed(id: string, row: StoredRow | null): void {
    const held = this.#held.get(id);
    if (held && !this.#stands(held, row)) this.#end(id, held);
  }

  close(): void {
    for (const [id, held] of this.#held) this.#end(id, held);
  }

  #stands({ generation, epoch }: Held, row: StoredRow | null | undefined): boolean {
    return row?.generation === generation && holds(row, { epoch, holder: this.#holder });
  }

  /** A row can name this journal for a lease that it has let go, if the release or the acquiring commit failed. */
  async #isAlive(id: string, holder: string): Promise<boolean> {
    if (holder === this.#holder) return this.#held.has(id);
    return isShared(this.#store) && this.#store.isAlive(holder);
  }

  #end(id: string, held: Held): void {
    if (this.#held.get(id) === held) this.#held.delete(id);
    held.over.abort();
  }

  async #release(id: string, held: Held): Promise<void> {
    const decide = (draft: Draft): void => {
      const row = draft.row(id);
      if (row && this.#stands(held, row)) draft.put({ ...row, lease: { epoch: held.epoch, holder: null } });
    };
    try {
      await this.#write({ id, bytes: 0, decide });
    } catch (error) {
      if (!hasCode(error, "closed")) this.#runtime.after(releaseRetryMs, () => void this.#release(id, held));
    }
    this.#end(id, held);
  }

  /** After a reset, any row may have changed unheard. */
  async #review(): Promise<void> {
    if (this.#store.failure) return;
    const held = [...this.#held];
    const rows = await this.#store.rows(held.map(([id]) => id));
    held.forEach(([id, each], i) => {
      if (!this.#stands(each, rows[i])) this.#end(id, each);
    });
  }
}
