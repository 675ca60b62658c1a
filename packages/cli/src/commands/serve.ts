import { AfterseqError } from "#core";
import { CommandError } from "../command.ts";
import type { Context } from "../context.ts";
import { startDaemon } from "../daemon/daemon.ts";
import { keepHeapSmall } from "../daemon/memory.ts";
import type { DaemonOptions } from "../home/daemon-file.ts";
import { colors } from "../terminal/colors.ts";

export interface ServeFlags extends DaemonOptions {
  allowOrigin?: string[];
  reset?: boolean;
  /** Its output is a log, which gets no token. A command that started it is told over IPC how that went. */
  background?: boolean;
}

/** Every acknowledged write is already on disk, so a part that will not close is not waited for. */
const closingMs = 20_000;

/** Runs the daemon until it is told to stop, and ends the process. */
export async function runDaemon(context: Context, flags: ServeFlags): Promise<never> {
  const { allowOrigin, db, reset = false, background = false, ...options } = flags;
  const { home } = context;
  keepHeapSmall();
  // It may hold a password, and agents and wake commands inherit this environment.
  delete process.env.AFTERSEQ_DB;
  const log = (message: string): void => context.note(`${new Date().toISOString()} ${message}`);
  const tell = (message: object): Promise<unknown> =>
    new Promise((resolve) =>
      background && process.send ? process.send(message, undefined, {}, resolve) : resolve(null),
    );
  let stop = (): void => {};
  const stopped = new Promise<void>((resolve) => {
    stop = resolve;
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, stop);
  // One request's stray failure must not take every other session's host down.
  process.on("unhandledRejection", (error) => log(`Unexpected: ${error instanceof Error ? error.stack : error}`));

  const given = { ...options, ...(db && { db }), ...(allowOrigin && { allowOrigins: allowOrigin }) };
  const daemon = await startDaemon(home, { options: given, reset, log, stop }).catch(async (thrown) => {
    const error = AfterseqError.from(thrown);
    await tell(error.toJSON());
    // A service manager would start it again for ever, when what it wants is already so.
    if (background && error.code === "exists") process.exit(0);
    throw error.code === "invalid" ? error : new CommandError(error.message);
  });
  const { url, token, link } = daemon;
  if (background) {
    log(`Serving at ${url}, as pid ${process.pid}.`);
    await tell({});
  } else {
    context.result({ url, token, link, pid: process.pid }, () =>
      [
        `afterseq is serving ${home.folder} at ${url}`,
        "",
        `  ${colors.bold(link)}`,
        "",
        "That link reads and writes this host's chats: keep it secret.",
        "Open it in a browser to see them; `afterseq open` shows the peers' too.",
        "To keep copies of them elsewhere, run there: afterseq peer add NAME LINK",
      ].join("\n"),
    );
  }
  await stopped;
  setTimeout(() => process.exit(1), closingMs);
  await daemon.close();
  process.exit(0);
}
