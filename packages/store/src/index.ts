export { locate } from "#location";
export * from "./key-value.ts";
export * from "./level-store.ts";
