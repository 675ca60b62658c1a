import { numberKey } from "#store";

/** The layout of a journal's level store. docs/storage.md describes the values. */
export const keys = {
  meta: "meta",
  commits: "commit/",
  commit: (number: number): string => `commit/${numberKey(number)}`,
  rows: "row/",
  row: (id: string): string => `row/${id}`,
  allBlocks: "block/",
  blocks: (generation: string): string => `block/${generation}/`,
  block: (generation: string, lastSeq: number): string => `block/${generation}/${numberKey(lastSeq)}`,
  receipts: (generation: string): string => `receipt/${generation}/`,
  receipt: (generation: string, key: string): string => `receipt/${generation}/${key}`,
  tombstone: (generation: string): string => `tombstone/${generation}`,
  purges: "purge/",
  purge: (generation: string): string => `purge/${generation}`,
  losses: "loss/",
  loss: (firstCommit: number): string => `loss/${numberKey(firstCommit)}`,
  /** Holds nothing. */
  nothing: "~/",
};

export const formatVersion = 1;
