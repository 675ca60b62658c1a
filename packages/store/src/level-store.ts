interface Encodings {
  keyEncoding: "utf8";
  valueEncoding: "view";
}

export interface Range {
  gt?: string;
  gte?: string;
  lt?: string;
  lte?: string;
  reverse?: boolean;
  limit?: number;
}

export type Write = { type: "put"; key: string; value: Uint8Array } | { type: "del"; key: string };

/** The part of abstract-level that afterseq uses. Any level database or sublevel fits. */
export interface LevelStore {
  open(): Promise<void>;
  close(): Promise<void>;
  getMany(keys: string[], options: Encodings): Promise<unknown[]>;
  batch(writes: Write[], options: Encodings & { sync: boolean }): Promise<void>;
  iterator(options: Range & Encodings): {
    nextv(size: number): Promise<[unknown, unknown][]>;
    close(): Promise<void>;
  };
}

export interface LoggedCommits {
  /** Those that are whole, by number, in order. */
  commits: Map<number, Uint8Array>;
  /** The last that is known to have been written, whole or not. */
  lastNumber: number;
}

/** Numbered writes that need to last only until the level store has what they hold. One call at a time. */
export interface CommitLog {
  /** How much of the disk it takes. */
  readonly bytes: number;
  /** Comes first, and again after a failure. */
  read(afterNumber: number): Promise<LoggedCommits>;
  /** On disk when it resolves. If it fails, it may or may not be. */
  append(number: number, data: Uint8Array): Promise<void>;
  /** Says that none of it is needed any more. */
  rewind(): void;
  /** As `rewind`, and takes it off the disk. */
  erase(): Promise<void>;
}

/** A level store, and what only the place that holds it can do. */
export interface Location {
  db: LevelStore;
  /** A journal needs one. */
  log?: CommitLog;
  /** For messages. */
  name: string;
  /** Whether opening it always ends, one way or the other. IndexedDB can hang. */
  dependable?: boolean;
  /** Fails while reopening the store would fail for want of space. */
  checkRoom?(): Promise<void>;
  /** Moves the log into a table, and merges the tables that overlap a range. */
  compact?(from: string, to: string): Promise<void>;
  /** Whether files have grown that only reopening the store cuts back. */
  isOvergrown?(): Promise<boolean>;
  /** Reads every file against LevelDB's own checksums. */
  isIntact?(): Promise<boolean>;
  /** Has the next open check every file, and mend what is damaged. */
  suspect?(): void;
  /** Where notes of damage are kept, until the user deletes it. */
  damageFile?: string;
  noteDamage?(message: string): Promise<void>;
  damageNotes?(): Promise<string[]>;
  /** Called once, after the last close. */
  release?(): void | Promise<void>;
}

/** Level wraps what went wrong in an error that only says where. */
export function failureCause(error: unknown): unknown {
  return error instanceof Error && error.cause instanceof Error ? error.cause : error;
}

export function failureCode(error: unknown): unknown {
  const cause = failureCause(error);
  return cause instanceof Error && "code" in cause ? cause.code : undefined;
}
