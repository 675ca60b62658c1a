export * from "./acp/index.ts";
export * from "./transcripts/index.ts";
