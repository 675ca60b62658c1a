// `afterseq/host`: for Node.

export * from "#core/public";
export { type JournalOptions, openJournal } from "#journal";
export { type ServeOptions, type Server, serve, servePort } from "#server";
