import { existsSync } from "node:fs";
import { basename, relative, resolve } from "node:path";
import { counted, formatBytes, type ImportResult } from "#core";
import { type AddCommands, CommandError, command, exitCodes } from "../command.ts";
import type { Context } from "../context.ts";
import { table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";

export const importCommands: AddCommands = (program, context) => {
  command(
    program,
    "import [paths...]",
    "import Claude Code and Codex transcripts, and exports; again, only what is new",
    "import ~/.claude/projects ~/.codex/sessions --follow",
    "import chat.jsonl",
  )
    .option("--follow", "have the daemon go on importing as the files grow, new ones too")
    .action((paths: string[], flags: { follow?: boolean }) => importPaths(context, paths, flags.follow === true));

  const follow = command(program, "follow", "list or stop what `import --follow` started", "follow ls");
  command(follow, "ls", "list the files and folders that are followed", "follow ls").action(async () => {
    const follows = await (await context.connect()).call("listFollows", {});
    const rows = follows.map(({ path, files }) => [safeLine(path), String(files)]);
    context.result(follows, () => (rows.length > 0 ? table(["PATH", "FILES"], rows, { right: [1] }) : undefined));
    for (const { file, error } of follows.flatMap(({ errors }) => errors)) context.note(`${file}: ${error}`);
    if (rows.length === 0) context.note("Nothing is followed. `afterseq import PATH --follow` starts.");
  });
  command(follow, "rm <paths...>", "stop following; what was imported stays", "follow rm ~/.codex/sessions").action(
    async (given: string[]) => {
      const paths = given.map((path) => resolve(path));
      await (await context.connect()).call("removeFollows", { paths });
      context.result({ paths }, () => `No longer following ${safeLine(paths.join(", "))}.`);
    },
  );
};

/** The files are parsed here and the records sealed in the daemon, so the two overlap and the daemon stays free. */
async function importPaths(context: Context, given: string[], follow: boolean): Promise<void> {
  const { importTranscripts, findTranscriptFolders } = await import("#agents");
  if (given.length === 0 || given.includes("")) {
    const here = (await findTranscriptFolders()).map(({ path }) => path).join(" ");
    const hint = here && ` This machine's agents keep theirs in:\n  ${here}`;
    throw new CommandError(`Name the files or folders to import.${hint}`, exitCodes.usage);
  }
  const paths = given.map((path) => resolve(path));
  const host = await context.connect();
  const followed = (await host.call("listFollows", {})).map(({ path }) => path);
  context.progress("Looking for transcripts");
  const results = await importTranscripts(host, paths, {
    bookmarks: context.home.path("bookmarks"),
    followed: follow ? [...followed, ...paths] : followed,
    restore: !follow,
    onResult: (result) => report(context, result),
    onProgress({ file, bytes, totalBytes }) {
      const percent = Math.floor((100 * bytes) / Math.max(1, totalBytes));
      context.progress(`Importing ${percent}% of ${formatBytes(totalBytes)}: ${basename(file)}`);
    },
  });
  context.progress();
  context.note(summaryOf(results));
  const present = paths.filter((path) => existsSync(path));
  if (follow && present.length > 0) {
    await host.call("addFollows", { paths: present });
    context.note("The daemon goes on importing. `afterseq follow ls` lists what it follows.");
  }
  const failed = results.filter(({ error }) => error !== undefined).length;
  if (failed > 0) throw new CommandError(`${counted(failed, "path")} could not be imported.`);
}

const shownProblems = 10;

function report(context: Context, result: ImportResult): void {
  const { address, records, skipped, problems = [], note, error } = result;
  const near = relative("", result.file);
  const file = safeLine(near === "" || near.startsWith("..") ? result.file : near);
  context.result(result, () => (address && records > 0 ? `${safeLine(address)}  +${records}  ${file}` : undefined));
  const why = error ?? note;
  if (why !== undefined) context.note(`${file}: ${why}`);
  const shown = problems.slice(0, why === undefined ? shownProblems : 1);
  for (const { line, reason } of shown) context.note(`${file}: skipped line ${line}: ${reason}`);
  if (why === undefined && skipped > shown.length) context.note(`${file}: skipped ${counted(skipped, "line")} in all.`);
}

function summaryOf(results: ImportResult[]): string {
  if (results.length === 0) return "Found no .jsonl files there.";
  const chats = new Set(results.flatMap(({ address }) => address ?? [])).size;
  const records = results.reduce((sum, result) => sum + result.records, 0);
  const added = records > 0 ? `${counted(records, "record")} added` : "nothing new";
  return `${counted(chats, "chat")} in ${counted(results.length, "file")}: ${added}.`;
}
