import {
  AfterseqError,
  type AppendRequest,
  type Attachment,
  type AttachRequest,
  answering,
  type CallInput,
  type Cancel,
  type Cursor,
  decodeEvents,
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
} from "#core";
import { Followers } from "./followers.ts";
import { GroupCommit, type Intent } from "./group-commit.ts";
import { Reader } from "./reader.ts";
import { RowFeed } from "./row-feed.ts";
import type { Change, Store } from "./store.ts";
import { verify } from "./verify.ts";

/** The authority on the sessions that one host owns. */
export class Journal implements Source {
  readonly #store: Store;
  readonly #runtime: Runtime;
  readonly #commits: GroupCommit;
  readonly #reader: Reader;
  readonly #followers: Followers;
  readonly #rowFeed: RowFeed;
  #closed: AfterseqError | undefined;

  constructor(store: Store, runtime: Runtime) {
    this.#store = store;
    this.#runtime = runtime;
    this.#commits = new GroupCommit(store, runtime, (changes) => this.#publish(changes));
    this.#reader = new Reader(store, this.#markDamaged);
    this.#followers = new Followers(this.#reader);
    this.#rowFeed = new RowFeed(runtime, () => this.#list(""), this.#present);
    store.resets.add(() => {
      this.#rowFeed.allChanged();
      this.#followers.allChanged();
    });
  }

  watch(listener: (update: RowsUpdate) => void): Cancel {
    return this.#rowFeed.watch(listener);
  }

  attach(request: AttachRequest, wake: () => void): Attachment {
    return this.#followers.attach(request, wake);
  }

  page(request: PageRequest): Promise<Page> {
    return this.#reader.page(request);
  }

  append(request: AppendRequest): Promise<Cursor> {
    const { address: id, generation, json, key, times } = request;
    try {
      const events = decodeEvents(json);
      if (times && times.length !== events.length) throw new AfterseqError("invalid", "Give one time for each event.");
      const receipt = key === undefined ? undefined : { generation, key };
      return this.#write({ id, receipt, bytes: json.length, decide: (draft) => draft.append(request, events) });
    } catch (error) {
      return Promise.reject(error);
    }
  }

  readonly call = answering({
    meta: () => ({ hostId: this.#store.hostId, error: this.#store.failure?.toJSON() ?? null }),
    list: async ({ prefix = "" }) => (await this.#list(prefix)).sort(newestFirst),
    row: async ({ address }) => this.#present((await this.#reader.history(address)).row),
    locate: ({ address, generation, seq }) => this.#reader.locate(address, generation, seq),
    snapshot: ({ address, records }) => this.#snapshot(address, records),
    create: (input) => this.#create(input),
    remove: async ({ address: id, generation }) => {
      await this.#write({ id, bytes: 0, decide: (draft) => draft.remove(id, generation) });
      return null;
    },
    verify: async () => {
      const verification = await verify(this.#store, this.#markDamaged);
      await this.#commits.idle();
      return verification;
    },
  });

  /** Finishes the writes that it has taken. */
  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = new AfterseqError("closed", "The journal is closed.");
    await this.#commits.idle();
    this.#rowFeed.end(this.#closed);
    this.#followers.end(this.#closed);
    await this.#store.close();
  }

  #write<T>(intent: Intent<T>): Promise<T> {
    return this.#closed ? Promise.reject(this.#closed) : this.#commits.write(intent);
  }

  async #create({ address, createdAt = this.#runtime.now(), ...rest }: CallInput<"create">): Promise<Row> {
    const id = parse(SessionId, address, "session id");
    const birth = { ...rest, id, createdAt, generation: this.#runtime.newId() };
    return this.#present(await this.#write({ id, bytes: 0, decide: (draft) => draft.create(birth) }));
  }

  async #list(prefix: string): Promise<Row[]> {
    return (await this.#store.allRows(prefix)).map(this.#present);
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
    for (const change of changes) {
      const id = change.kind === "remove" ? change.id : change.row.id;
      this.#rowFeed.changed(id, change.kind === "remove" ? null : change.row);
      this.#followers.changed(id);
    }
    this.#rowFeed.flush();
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
