export { isWithin } from "./files.ts";
export { findTranscriptFolders } from "./folders.ts";
export { type Follower, type FollowOptions, followTranscripts } from "./follower.ts";
export { collectGarbage, hugeChars } from "./garbage.ts";
export { type ImportOptions, importTranscripts } from "./importer.ts";
