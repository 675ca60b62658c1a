import {
  AfterseqError,
  type AppendRequest,
  type Attachment,
  type AttachRequest,
  answering,
  type CallHandlers,
  type CallInput,
  type Cancel,
  type Cursor,
  hasCode,
  headOf,
  limits,
  newestFirst,
  ownRow,
  type Page,
  type PageRequest,
  parse,
  type Row,
  type RowsUpdate,
  type Runtime,
  readWindow,
  SessionId,
  type Snapshot,
  type Source,
  type StoredRow,
  snapshotOf,
  type WatchHints,
} from "#core";
import { Append } from "./append.ts";
import type { Claim, Draft } from "./draft.ts";
import { Followers } from "./followers.ts";
import { GroupCommit, type Intent } from "./group-commit.ts";
import { JournalLeases } from "./leases.ts";
import { moveSteps } from "./move/steps.ts";
import { Reader } from "./reader.ts";
import { RowFeed } from "./row-feed.ts";
import { type Change, isShared, type SharedStore, type Store, sessionOf } from "./store.ts";
import { verify } from "./verify.ts";

/** The authority on the sessions that one host owns. */
export class Journal implements Source {
  readonly leases: JournalLeases;
  readonly call: Source["call"];
  readonly #store: Store | SharedStore;
  readonly #runtime: Runtime;
  readonly #commits: GroupCommit;
  readonly #reader: Reader;
  readonly #followers: Followers;
  readonly #rowFeed: RowFeed;
  #closed: AfterseqError | undefined;

  constructor(store: Store | SharedStore, runtime: Runtime) {
    this.#store = store;
    this.#runtime = runtime;
    this.#commits = new GroupCommit(store, runtime, (changes) => this.#publish(changes));
    this.#reader = new Reader(store, this.#markDamaged);
    this.#followers = new Followers(this.#reader, runtime);
    this.#rowFeed = new RowFeed(runtime, (prefix) => this.#list(prefix), this.#present);
    const write = <T>(intent: Intent<T>): Promise<T> => this.#write(intent);
    this.leases = new JournalLeases(store, runtime, write, (request, claim) => this.#append(request, claim));
    this.call = answering({ ...this.#handlers, ...moveSteps(store, this.#reader, write) });
    if (isShared(store)) {
      store.changes.add((rows) => {
        for (const [id, row] of rows) this.#changed(id, row);
        this.#report();
      });
    }
    store.resets.add(() => {
      this.#rowFeed.allChanged();
      this.#followers.allChanged();
    });
  }

  watch(listener: (update: RowsUpdate) => void, hints?: WatchHints): Cancel {
    return this.#rowFeed.watch(listener, hints?.prefix ?? "");
  }

  attach(request: AttachRequest, wake: () => void): Attachment {
    return this.#followers.attach(request, wake);
  }

  page(request: PageRequest): Promise<Page> {
    return this.#reader.page(request);
  }

  append(request: AppendRequest): Promise<Cursor> {
    return this.#append(request, undefined);
  }

  #append(request: AppendRequest, claim: Claim | undefined): Promise<Cursor> {
    try {
      return this.#write(new Append(request, this.#runtime, claim));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  readonly #handlers: CallHandlers = {
    meta: () => ({ hostId: this.#store.hostId, error: this.#store.failure?.toJSON() ?? null }),
    list: async ({ prefix = "" }) => (await this.#list(prefix)).sort(newestFirst),
    row: async ({ address }) => this.#present((await this.#reader.history(address)).row),
    locate: ({ address, generation, seq }) => this.#reader.locate(address, generation, seq),
    snapshot: ({ address, records }) => this.#snapshot(address, records),
    create: (input) => this.#create(input),
    remove: async ({ address: id, generation, ifCursor }) => {
      await this.#write({ id, bytes: 0, decide: (draft) => draft.remove(id, generation, ifCursor) });
      return null;
    },
    verify: async () => {
      const verification = await verify(this.#store, this.#markDamaged);
      await this.#commits.idle();
      return verification;
    },
  };

  /** Finishes the writes that it has taken. */
  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = new AfterseqError("closed", "The journal is closed.");
    await this.#commits.idle();
    this.leases.close();
    this.#rowFeed.end(this.#closed);
    this.#followers.end(this.#closed);
    await this.#store.close();
  }

  #write<T>(intent: Intent<T>): Promise<T> {
    return this.#closed ? Promise.reject(this.#closed) : this.#commits.write(intent);
  }

  async #create({ address, createdAt = this.#runtime.now(), json = "[]", ...rest }: CallInput<"create">): Promise<Row> {
    const id = parse(SessionId, address, "session id");
    const birth = { ...rest, id, createdAt, generation: this.#runtime.newId() };
    const first = new Append({ address: id, generation: birth.generation, json }, this.#runtime);
    const decide = (draft: Draft): StoredRow => {
      const { generation } = draft.create(birth);
      draft.append(first);
      // A copy, since later appends of this commit add to that row.
      return { ...draft.fenced(id, generation) };
    };
    if (first.prepare) await first.prepare();
    return this.#present(await this.#write({ id, bytes: json.length, decide }));
  }

  async #list(prefix: string): Promise<Row[]> {
    return (await this.#store.allRows(prefix))
      .filter(({ arrivingFrom }) => arrivingFrom === undefined)
      .map(this.#present);
  }

  async #snapshot(address: string, count: number = limits.windowRecords): Promise<Snapshot> {
    const { row } = await this.#reader.history(address);
    const head = headOf(row);
    const window = await readWindow(head, count, (before, records) =>
      this.#reader.page({ address, before, records }).catch((error) => {
        // What follows the damage can still be shown; the row says that there is some.
        if (hasCode(error, "damaged") && before.seq < head.seq) return null;
        throw error;
      }),
    );
    return snapshotOf(this.#present(row), window, count);
  }

  #publish(changes: readonly Change[]): void {
    for (const change of changes) this.#changed(sessionOf(change), change.kind === "remove" ? null : change.row);
    this.#report();
  }

  #report(): void {
    this.#followers.flush();
    this.#rowFeed.flush();
  }

  #changed(id: string, row: StoredRow | null): void {
    this.#rowFeed.changed(id, row?.arrivingFrom === undefined ? row : null);
    this.#followers.changed(id);
    this.leases.changed(id, row);
  }

  readonly #present = (row: StoredRow): Row => {
    if (row.damagedAt === null) return ownRow(row, this.#store.failure?.toJSON() ?? null);
    const message = `The records of "${row.id}" are damaged from ${row.damagedAt} on its host. Run \`afterseq verify\` there.`;
    return ownRow(row, { code: "damaged", message });
  };

  readonly #markDamaged = ({ id, generation }: StoredRow, seq: number): void => {
    // If this cannot be written now, the next reader to meet the damage reports it again.
    this.#write({ id, bytes: 0, decide: (draft) => draft.markDamaged(id, generation, seq) }).catch(() => {});
  };
}
