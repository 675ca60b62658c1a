import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** One connection to a contender. Events go in and come out as objects, so each pays for its own encoding. */
export interface Client {
  /** Creates a session, and gives what appends one event to it and resolves at the acknowledgement. */
  create(name: string): Promise<(event: object) => Promise<unknown>>;
  read(name: string, count: number, take: (event: object) => void): Promise<void>;
  /** Follows sessions whose names all start with `group`, until the client is closed. */
  follow(group: string, names: string[], take: (event: object) => void): Promise<void>;
  close(): Promise<unknown>;
}

export interface Contender {
  name: string;
  /** Whether it syncs to disk before it acknowledges. */
  syncs: boolean;
  /** Whether it compresses what it sends. */
  compresses: boolean;
  /** How long after a write it may still begin work in the background. */
  lingerMs?: number;
  /** A pattern for the work that it is too slow at to wait for, unless `ALL` is set. */
  skips?: RegExp;
  port: number;
  connect(port: number): Promise<Client>;
  stop(): Promise<unknown>;
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Starts a server on loopback in a scratch folder, and waits until it listens. */
export async function startServer(command: (port: number, folder: string) => string[]) {
  const [port, folder] = [await freePort(), mkdtempSync(join(tmpdir(), "afterseq-bench-"))];
  const [program, ...args] = command(port, folder).map(String);
  const child = spawn(program, args, { stdio: "ignore" });
  const exited = once(child, "exit");
  const listens = () =>
    new Promise((resolve) => {
      const socket = connect(port, "127.0.0.1", () => resolve(socket.destroy())).on("error", () => resolve(null));
    });
  while (!(await listens())) {
    if (child.exitCode !== null) throw new Error(`${program} exited with ${child.exitCode}.`);
    await sleep(20);
  }
  const stop = async () => {
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  return { port, stop };
}
