import { numberKey } from "#store";

/** The layout of a journal's level store, besides the rows in its ledger. docs/storage.md describes the values. */
export const keys = {
  allBlocks: "block/",
  blocks: (generation: string): string => `block/${generation}/`,
  block: (generation: string, lastSeq: number): string => `block/${generation}/${numberKey(lastSeq)}`,
  purges: "purge/",
  purge: (generation: string): string => `purge/${generation}`,

  // These are kept as twins.
  allReceipts: "receipt/",
  receipts: (generation: string): string => `receipt/${generation}/`,
  receipt: (generation: string, key: string): string => `receipt/${generation}/${key}`,
  tombstones: "tombstone/",
  tombstone: (generation: string): string => `tombstone/${generation}`,
};

export const identity = { kind: "journal", format: 1 };
