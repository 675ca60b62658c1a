// Runs the built bin, so build first: `npm test` does, and so does `node scripts/build.js --node`.

import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "#client";
import { connectHome } from "../../packages/cli/src/home/connection.ts";
import { Home } from "../../packages/cli/src/home/home.ts";
import { openSocket } from "../../packages/cli/src/home/socket.ts";

export const bin = join(import.meta.dirname, "../../dist/bin.cjs");

export const jsonLines = (text: string) => text.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
export const toJsonLines = (values: unknown[]) => values.map((value) => `${JSON.stringify(value)}\n`).join("");

interface RunOptions {
  /** Written to stdin, which is then closed. With null it stays open. */
  input?: string | Uint8Array | null;
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** A scratch home and the processes started on it. `close` ends them all and removes it: wrap it in `closing`. */
export class TestHome {
  /** Scratch space, which is also HOME for its processes. */
  readonly root = mkdtempSync(join(tmpdir(), "afterseq-"));
  readonly folder: string;
  readonly env: Record<string, string | undefined>;
  readonly #running = new Set<ReturnType<TestHome["start"]>>();
  readonly #hosts = [];

  constructor({ env = {}, name = "home" }: { env?: RunOptions["env"]; name?: string } = {}) {
    this.folder = join(this.root, name);
    const unset = { XDG_DATA_HOME: undefined, XDG_CONFIG_HOME: undefined, FORCE_COLOR: undefined, NO_COLOR: undefined };
    this.env = {
      ...process.env,
      ...unset,
      HOME: this.root,
      AFTERSEQ_HOME: this.folder,
      AFTERSEQ_DB: undefined,
      ...env,
    };
  }

  /** Starts a command. `stdout` and `stderr` grow as it runs. */
  start(args: string[], { input = "", env, cwd = this.root }: RunOptions = {}) {
    const child = spawn(process.execPath, [bin, ...args], { env: { ...this.env, ...env }, cwd });
    const running = {
      child,
      stdout: "",
      stderr: "",
      ended: new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) =>
        child.on("close", (code) => {
          this.#running.delete(running);
          resolve({ code, stdout: running.stdout, stderr: running.stderr });
        }),
      ),
    };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        running[name] += text;
      });
    }
    child.stdin.on("error", () => {});
    if (input !== null) child.stdin.end(input);
    this.#running.add(running);
    return running;
  }

  /** Runs a command to its end, whatever its exit code. */
  run(args: string[], options?: RunOptions) {
    return this.start(args, options).ended;
  }

  /** Runs a command that must succeed, and gives its stdout. */
  async ok(args: string[], options?: RunOptions) {
    const { code, stdout, stderr } = await this.run(args, options);
    if (code !== 0) throw new Error(`afterseq ${args.join(" ")} exited with ${code}: ${stderr}`);
    return stdout;
  }

  async json(args: string[], options?: RunOptions) {
    return JSON.parse(await this.ok(["--json", ...args], options));
  }

  async lines(args: string[], options?: RunOptions) {
    return jsonLines(await this.ok(["--json", ...args], options));
  }

  /** Starts the daemon in the foreground, and gives its `{ url, token, link, pid }` once it is ready. */
  async serve(args: string[] = [], options?: RunOptions) {
    const running = this.start(["serve", "--json", ...args], options);
    await new Promise((resolve, reject) => {
      running.child.stdout.on("data", () => running.stdout.includes("\n") && resolve(null));
      running.ended.then(({ stderr }) => reject(new Error(`The daemon ended: ${stderr}`)));
    });
    return { ...JSON.parse(running.stdout), running };
  }

  /** What the last daemon to start wrote: `{ ownerToken, linkToken, pid, url }`. */
  get daemon() {
    return JSON.parse(readFileSync(join(this.folder, "daemon.json"), "utf8"));
  }

  /** The running daemon, as its commands have it, or through `link`. Far quicker than a command for each step. */
  async connect(link?: string) {
    const home = new Home(this.folder);
    const socket = link ? undefined : await openSocket(home);
    if (!link && !socket) throw new Error("No daemon is running.");
    const host = await (link ? connect(link) : connectHome(home, socket));
    this.#hosts.push(host);
    return host;
  }

  /** Signals the daemon, however it was started, and waits until it is gone. Does nothing if none runs. */
  async kill(signal: NodeJS.Signals = "SIGKILL") {
    const socket = existsSync(this.folder) && (await openSocket(new Home(this.folder)));
    if (!socket) return;
    const { pid } = this.daemon;
    const gone = new Promise((resolve) => socket.on("error", () => {}).on("close", resolve));
    socket.resume();
    process.kill(pid, signal);
    // One that a test froze has to thaw before it can act on anything but SIGKILL.
    if (signal !== "SIGKILL") process.kill(pid, "SIGCONT");
    await gone;
    await [...this.#running].find(({ child }) => child.pid === pid)?.ended;
  }

  async close() {
    await Promise.all(this.#hosts.map((host) => host.close()));
    await this.kill("SIGTERM");
    for (const { child } of this.#running) child.kill("SIGKILL");
    await Promise.all([...this.#running].map(({ ended }) => ended));
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }
}
