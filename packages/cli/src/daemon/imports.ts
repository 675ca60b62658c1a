import { isAbsolute, resolve } from "node:path";
import * as v from "valibot";
import {
  collectGarbage,
  type Follower,
  findTranscriptFolders,
  followTranscripts,
  hugeChars,
  importTranscripts,
  isWithin,
} from "#agents";
import {
  AfterseqError,
  type CallHandlers,
  type CallInput,
  counted,
  type ImportResult,
  type StatusLine,
  type TranscriptFolder,
  wrapSource,
} from "#core";
import type { OpenFeature } from "./feature.ts";

export const openImports: OpenFeature = (daemon, own) => {
  const follows = daemon.home.settings("follows", v.array(v.string()), []);
  const bookmarks = daemon.home.path("bookmarks");
  const closing = new AbortController();
  let follower: Follower | undefined;

  const follow = (): void => {
    if (closing.signal.aborted) return;
    follower ??= followTranscripts(daemon.own, [], { bookmarks });
    follower.setPaths(follows.value);
  };
  const addFollows = async ({ paths }: CallInput<"addFollows">): Promise<null> => {
    await follows.update((old) => [...new Set([...old, ...absolute(paths)])]);
    follow();
    return null;
  };
  const importNow = async ({ paths, follow }: CallInput<"importTranscripts">): Promise<ImportResult[]> => {
    const followed = [...follows.value, ...(follow ? paths : [])];
    const results = await importTranscripts(daemon.own, absolute(paths), {
      bookmarks,
      followed,
      signal: closing.signal,
    });
    if (follow) await addFollows({ paths });
    return results;
  };
  const transcriptFolders = async (): Promise<TranscriptFolder[]> => {
    return (await findTranscriptFolders()).map((folder) => ({
      ...folder,
      followed: follows.value.some((root) => isWithin(folder.path, root)),
    }));
  };
  /** Whoever comes through the port may be on another machine, and gets to read only the agents' own folders. */
  const inAgentFolders = async <T extends { paths: string[] }>(input: T): Promise<T> => {
    const folders = await transcriptFolders();
    const other = input.paths.find((path) => !folders.some((folder) => folder.path === path));
    if (other === undefined) return input;
    throw new AfterseqError("forbidden", `${other} is no agent's folder. Run \`afterseq import\` on its machine.`);
  };

  const calls: CallHandlers = {
    transcriptFolders,
    importTranscripts: async (input) => importNow(await inAgentFolders(input)),
    addFollows: async (input) => addFollows(await inAgentFolders(input)),
    listFollows: () => follower?.list() ?? [],
    async removeFollows({ paths }) {
      const removed = absolute(paths);
      const unknown = removed.find((path) => !follows.value.includes(path));
      if (unknown !== undefined) {
        throw new AfterseqError("not_found", `${unknown} is not followed. \`afterseq follow ls\` lists what is.`);
      }
      await follows.update((old) => old.filter((path) => !removed.includes(path)));
      follow();
      return null;
    },
  };
  return {
    own: wrapSource(own, {
      append: (request) =>
        request.times && request.json.length >= hugeChars
          ? own.append(request).finally(collectGarbage)
          : own.append(request),
    }),
    calls,
    localCalls: { importTranscripts: importNow, addFollows },
    start: () => (follows.value.length > 0 ? follow() : undefined),
    status: () =>
      (follower?.list() ?? []).flatMap(({ path, files, errors }): StatusLine[] => [
        { label: "Follow", text: `${path}, ${counted(files, "file")}` },
        ...errors.map(({ file, error }) => ({ label: "Follow", text: `${file}: ${error}`, warning: true })),
      ]),
    async close() {
      closing.abort();
      await follower?.close();
    },
  };
};

function absolute(paths: string[]): string[] {
  const relative = paths.find((path) => !isAbsolute(path));
  if (relative === undefined) return paths.map((path) => resolve(path));
  throw new AfterseqError("invalid", `Give an absolute path, not "${relative}": the daemon runs in another folder.`);
}
