export * from "./fold.ts";
export * from "./item.ts";
export * from "./tool-output.ts";
