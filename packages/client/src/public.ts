// `afterseq/client`: for Node and browsers.

export * from "#core/public";
export * from "./index.ts";
