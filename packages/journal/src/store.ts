import type { AfterseqError, Block, Cursor, Damage, Listeners, Run, StoredRow, Verdict } from "#core";

/** Records on their way to a store: a small append as it came, or a big one already sealed. */
export type Piece = Run | Block;

/** What an idempotency key stands for. */
export interface Receipt {
  key: string;
  /** A checksum of the append, to tell a repeat from a reuse. */
  content: number;
  head: Cursor;
}

export type Change =
  /** Creates a session, or marks it damaged. */
  | { kind: "put"; row: StoredRow }
  /** `row` is the row after the pieces. */
  | { kind: "append"; row: StoredRow; pieces: Piece[]; receipts: Receipt[] }
  | { kind: "remove"; id: string; generation: string; tombstone: Verdict };

/**
 * Where a journal keeps its sessions. Reads show only commits that are on disk, and never wrong bytes: they fail with
 * `damaged`, or leave a gap that the journal notices.
 */
export interface Store {
  readonly hostId: string;
  /** Why commits are refused at present. The store keeps trying to mend it. */
  readonly failure: AfterseqError | undefined;
  /** Fires when `failure` changes. Any row may have changed with it, since a failed commit can turn out to have landed. */
  readonly resets: Listeners;

  rows(ids: readonly string[]): Promise<(StoredRow | undefined)[]>;
  /** The rows whose ids start with `prefix`. */
  allRows(prefix: string): Promise<StoredRow[]>;
  tombstone(generation: string): Promise<Verdict | undefined>;
  receipts(keys: readonly { generation: string; key: string }[]): Promise<(Receipt | "damaged" | undefined)[]>;
  /** Oldest first, from the block that holds the record after `seq`. */
  blocksAfter(generation: string, seq: number): AsyncIterable<Block>;
  /** Newest first, from the block that holds `seq`. */
  blocksThrough(generation: string, seq: number): AsyncIterable<Block>;

  /** Resolves if the store takes commits, trying first to mend a failure. Rows read before this may be out of date. */
  ready(): Promise<void>;
  /** All the changes or none, synced to disk before it resolves. One at a time. */
  commit(changes: readonly Change[]): Promise<void>;
  /** Damage that reading each session's records would not find. */
  audit(): Promise<Damage[]>;
  close(): Promise<void>;
}
