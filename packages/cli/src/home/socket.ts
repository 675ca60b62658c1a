// Commands reach their daemon through a socket in the home, not through its port. Another program can take a port
// that a dead daemon left, and would be sent the owner's token. Nobody else can put a socket in a private folder.

import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AfterseqError, messageOf } from "#core";
import { hasErrno } from "./errno.ts";
import type { Home } from "./home.ts";

export const socketName = "daemon.sock";
/** The system cuts a longer socket path short, without an error. */
const maxPathBytes = 100;

/** Runs `use` with a path to the home's socket that is short enough to bind or connect. */
export async function atSocketPath<T>(home: Home, use: (path: string) => Promise<T>): Promise<T> {
  const path = home.path(socketName);
  if (Buffer.byteLength(path) <= maxPathBytes) return use(path);
  const detour = mkdtempSync(join(Buffer.byteLength(tmpdir()) < 60 ? tmpdir() : "/tmp", "afterseq-"));
  try {
    symlinkSync(home.folder, join(detour, "home"));
    return await use(join(detour, "home", socketName));
  } finally {
    rmSync(detour, { recursive: true });
  }
}

/** A connection to the home's daemon, or undefined if none runs. */
export function openSocket(home: Home): Promise<Socket | undefined> {
  return atSocketPath(home, async (path) => {
    const socket = connect(path);
    try {
      await once(socket, "connect");
      return socket;
    } catch (cause) {
      if (hasErrno(cause, "ENOENT", "ENOTDIR", "ECONNREFUSED", "ECONNRESET")) return undefined;
      throw new AfterseqError("storage", `Cannot reach the daemon of ${home.folder}: ${messageOf(cause)}`, { cause });
    }
  });
}
