import { closeSync, openSync, renameSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import * as v from "valibot";
import { AfterseqError, Failure } from "#core";
import type { Home } from "./home.ts";
import { openSocket } from "./socket.ts";

/** Without this, glibc keeps the big buffers that a daemon frees. It cannot be set from inside the process. */
export const daemonEnvironment = { MALLOC_MMAP_THRESHOLD_: "1048576" };

/** The build of every command. The other builds are beside it. */
export const binPath = (): string => fileURLToPath(new URL("afterseq.js", import.meta.url));

const maxLogBytes = 4 * 1024 * 1024;
const maxLaunches = 3;

/** A connection to the home's daemon, which is started in the background if none runs. */
export async function reachDaemon(home: Home): Promise<Socket> {
  let failure: Failure | undefined;
  for (let launches = 0; ; launches++) {
    // Tried after a failure too: a daemon that lost the race to start leaves the winner to connect to.
    const socket = await openSocket(home);
    if (socket) return socket;
    if ((failure && failure.code !== "exists") || launches === maxLaunches) {
      throw new AfterseqError("internal", `The daemon did not start. ${failure?.message ?? "It was stopped at once."}`);
    }
    failure = await launch(home);
  }
}

/** Resolves once the daemon is ready, or with why it is not. */
async function launch(home: Home): Promise<Failure | undefined> {
  const { spawn } = await import("node:child_process");
  home.prepare();
  const logPath = home.path("daemon.log");
  if ((statSync(logPath, { throwIfNoEntry: false })?.size ?? 0) > maxLogBytes) renameSync(logPath, `${logPath}.old`);
  const log = openSync(logPath, "a", 0o600);
  const child = spawn(process.execPath, [binPath(), "--home", home.folder, "serve", "--background"], {
    cwd: home.folder,
    detached: true,
    env: { ...daemonEnvironment, ...process.env },
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  return new Promise<Failure | undefined>((resolve, reject) => {
    child.on("error", reject);
    child.on("message", (message) => resolve(v.is(Failure, message) ? message : undefined));
    child.on("disconnect", () => resolve({ code: "internal", message: `See ${logPath}.` }));
  }).finally(() => {
    if (child.connected) child.disconnect();
    child.unref();
  });
}
