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

/** A level store, and what only the place that holds it can do. */
export interface Location {
  db: LevelStore;
  /** For messages. */
  name: string;
  /** Whether opening it always ends, one way or the other. IndexedDB can hang. */
  dependable?: boolean;
  /** Fails while reopening the store would fail for want of space. */
  checkRoom?(): Promise<void>;
  /** Rewrites a range, so that what was deleted in it leaves the disk. */
  compact?(from: string, to: string): Promise<void>;
  /** Called once, after the last close. */
  release?(): void;
}
