import * as v from "valibot";
import { Count } from "../records/cursor.ts";
import { type CallDefinition, Done, NoInput } from "./definition.ts";

export const ImportResult = v.object({
  file: v.string(),
  /** Null for a file with no chat. */
  address: v.nullable(v.string()),
  /** Records added by this import. */
  records: Count,
  /** Lines that could not be read. */
  skipped: Count,
  /** The first of those. */
  problems: v.optional(v.array(v.object({ line: Count, reason: v.string() }))),
  /** Why the file was passed over, where that is no failure. */
  note: v.optional(v.string()),
  /** Why it could not be imported. Other files are imported all the same. */
  error: v.optional(v.string()),
});
/** What became of one file. */
export type ImportResult = v.InferOutput<typeof ImportResult>;

export const TranscriptFolder = v.object({
  agent: v.picklist(["Claude Code", "Codex"]),
  path: v.string(),
  files: Count,
  bytes: Count,
  followed: v.boolean(),
});
/** A folder in which an agent keeps its transcripts. */
export type TranscriptFolder = v.InferOutput<typeof TranscriptFolder>;

export const Follow = v.object({
  path: v.string(),
  files: Count,
  /** The first few files that cannot be imported at present. */
  errors: v.array(v.object({ file: v.string(), error: v.string() })),
});
/** A file or a folder that is imported as it changes. */
export type Follow = v.InferOutput<typeof Follow>;

/** Absolute paths on the machine that is asked. */
const paths = v.pipe(v.array(v.pipe(v.string(), v.nonEmpty())), v.nonEmpty("give at least one path"));

export const importCalls = {
  /** The folders of Claude Code and Codex that exist on this machine. */
  transcriptFolders: { input: NoInput, output: v.array(TranscriptFolder), scope: "owner", route: "host" },
  /** Answers when all is imported; rows appear as it goes. With `follow`, goes on importing afterwards. */
  importTranscripts: {
    input: v.object({ paths, follow: v.optional(v.boolean()) }),
    output: v.array(ImportResult),
    scope: "owner",
    route: "host",
  },
  /** Answers at once, and imports in the background from then on. */
  addFollows: { input: v.object({ paths }), output: Done, scope: "owner", route: "host" },
  listFollows: { input: NoInput, output: v.array(Follow), scope: "owner", route: "host" },
  /** What was imported stays. */
  removeFollows: { input: v.object({ paths }), output: Done, scope: "owner", route: "host" },
} satisfies Record<string, CallDefinition>;
