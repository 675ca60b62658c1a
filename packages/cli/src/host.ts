// `afterseq/host`: for Node.

export * from "#core/public";
export { type JournalOptions, openJournal } from "#journal";
export { type ServeOptions, type Server, serve, servePort } from "#server";
export * from "./exports/agents.ts";
export * from "./exports/fronts.ts";
export * from "./exports/imports.ts";
export * from "./exports/insights.ts";
export * from "./exports/machines.ts";
export * from "./exports/moves.ts";
export * from "./exports/pane.ts";
