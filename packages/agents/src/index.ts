export * from "./acp/index.ts";
export * from "./fork/index.ts";
export * from "./runner/index.ts";
export * from "./transcripts/index.ts";
