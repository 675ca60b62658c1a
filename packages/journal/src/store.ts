import type {
  AfterseqError,
  Block,
  Cursor,
  Damage,
  EventsJson,
  Listeners,
  Receipt,
  SessionEvent,
  SharedSettings,
  StoredRow,
  Verdict,
} from "#core";

/** The records of one small append, as they came. */
export interface Run {
  readonly start: Cursor;
  readonly end: Cursor;
  readonly at: number;
  readonly json: EventsJson;
  /** The same, if it is text and has been parsed. */
  readonly events?: readonly SessionEvent[] | undefined;
}

/** Records on their way to a store: a small append as it came, or a big one already sealed. */
export type Piece = Run | Block;

export type { Receipt };

export interface ReceiptKey {
  generation: string;
  key: string;
}

export type Change =
  /**
   * Creates a session, or changes its row and none of its records. An empty row that is arriving clears what is left
   * of its generation from an earlier stay: the tombstone, and anything not yet purged.
   */
  | { kind: "put"; row: StoredRow }
  /** `row` is the row after the pieces. */
  | { kind: "append"; row: StoredRow; pieces: Piece[]; receipts: Receipt[] }
  | { kind: "remove"; id: string; generation: string; tombstone: Verdict };

/** What a commit is decided on: the row of each id, and the receipt of each key, that its writes name. */
export type Basis = [rows: (StoredRow | undefined)[], receipts: (Receipt | "damaged" | undefined)[]];

/**
 * Where a journal keeps its sessions. Reads show only commits that are on disk, and never wrong bytes: they fail with
 * `damaged`, or leave a gap that the journal notices.
 */
export interface Records {
  readonly hostId: string;
  /** Why commits are refused at present. The store keeps trying to mend it. */
  readonly failure: AfterseqError | undefined;
  /** Fires when `failure` changes. Any row may have changed with it, since a failed commit can turn out to have landed. */
  readonly resets: Listeners;

  rows(ids: readonly string[]): Promise<(StoredRow | undefined)[]>;
  /** The rows whose ids start with `prefix`. */
  allRows(prefix: string): Promise<StoredRow[]>;
  tombstone(generation: string): Promise<Verdict | undefined>;
  /** Up to `count` of a generation's receipts, in the store's own order of keys, from the one after `key`. */
  receiptsAfter(generation: string, key: string, count: number): Promise<Receipt[]>;
  /** Oldest first, from the block that holds the record after `seq`. `row` is one that `rows` gave. */
  blocksAfter(row: StoredRow, seq: number): AsyncIterable<Block>;
  /** Newest first, from the block that holds `seq`. */
  blocksThrough(row: StoredRow, seq: number): AsyncIterable<Block>;

  /** Resolves if the store takes commits, trying first to mend a failure. Rows read before this may be out of date. */
  ready(): Promise<void>;
  /** Damage that reading each session's records would not find. */
  audit(): Promise<Damage[]>;
  close(): Promise<void>;
}

/** A store that has one writer. */
export interface Store extends Records {
  receipts(keys: readonly ReceiptKey[]): Promise<Basis[1]>;
  /** All the changes or none, synced to disk before it resolves. One at a time. */
  commit(changes: readonly Change[]): Promise<void>;
}

/** A store that other journals write to as well. */
export interface SharedStore extends Records {
  /** Names this journal as the holder of leases. */
  readonly holder: string;
  readonly settings: SharedSettings;
  /** The other journals' commits, in order with this one's. Null for a session that was removed. */
  readonly changes: Listeners<ReadonlyMap<string, StoredRow | null>>;
  isAlive(holder: string): Promise<boolean>;
  /**
   * Has `decide` make changes on a basis that may be out of date, and commits each session's, all or none, if it is
   * still as that gave it. Resolves with the ids that were not, changed here or not. `losses` counts the times that these
   * writes have been decided in vain. Several may be under way, on different sessions.
   */
  commit(
    ids: readonly string[],
    keys: readonly ReceiptKey[],
    losses: number,
    decide: (basis: Basis) => readonly Change[],
  ): Promise<ReadonlySet<string>>;
}

export const isShared = (store: Store | SharedStore): store is SharedStore => "holder" in store;

export const sessionOf = (change: Change): string => (change.kind === "remove" ? change.id : change.row.id);

/** Whether this is the first change of an arrival. */
export function beginsArrival(change: Change): change is Extract<Change, { kind: "put" }> {
  return change.kind === "put" && change.row.arrivingFrom !== undefined && change.row.lastSeq === 0;
}
