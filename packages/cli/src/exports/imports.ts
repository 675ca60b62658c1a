export {
  type Follower,
  type FollowOptions,
  findTranscriptFolders,
  followTranscripts,
  type ImportOptions,
  importTranscripts,
} from "#agents";
export type { Follow, ImportResult, TranscriptFolder } from "#core";
