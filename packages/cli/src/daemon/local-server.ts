import { once } from "node:events";
import { chmodSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { AfterseqError, messageOf } from "#core";
import { type Authenticate, Connection } from "#server";
import type { Home } from "../home/home.ts";
import { atSocketPath, socketName } from "../home/socket.ts";
import { localWire, patientRuntime } from "../home/socket-wire.ts";

const checkEveryMs = 2000;

/**
 * Takes links on the home's socket. `orphaned` is called if that is removed, as no command could then reach this
 * daemon or stop it. Closing takes no more links; those that are open end with the process, which `stop` waits for.
 */
export async function serveLocally(
  home: Home,
  authenticate: Authenticate,
  orphaned: () => void,
): Promise<{ close(): void }> {
  const path = home.path(socketName);
  const gone = (): AfterseqError => new AfterseqError("unreachable", "The command has ended.");
  const server = createServer((socket) => {
    // A command shows a token. A bridge shows none, and its far end needs the heartbeats.
    let command = false;
    const greet: Authenticate = (token) => {
      command = token !== "";
      return authenticate(token);
    };
    new Connection(
      localWire(socket, gone),
      greet,
      patientRuntime(() => command),
    );
  });
  try {
    rmSync(path, { force: true });
    await atSocketPath(home, (short) => once(server.listen(short), "listening"));
    chmodSync(path, 0o600);
  } catch (cause) {
    throw new AfterseqError("storage", `Cannot listen at ${path}: ${messageOf(cause)}`, { cause });
  }
  const { ino } = statSync(path);
  const isOurs = (): boolean => statSync(path, { throwIfNoEntry: false })?.ino === ino;
  const timer = setInterval(() => isOurs() || orphaned(), checkEveryMs);
  return {
    close() {
      clearInterval(timer);
      // Closing unlinks the path, which by now may be another daemon's.
      if (!isOurs()) return;
      server.close();
      rmSync(path, { force: true });
    },
  };
}
