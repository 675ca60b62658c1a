export { locate } from "#location";
export type { Stored } from "./envelope.ts";
export * from "./key-value.ts";
export * from "./keys.ts";
export * from "./ledger.ts";
export type { CommitLog, LevelStore, Location, Range, Write } from "./level-store.ts";
export { getTwins, mendTwins, twinKeys, twinWrites } from "./twins.ts";
