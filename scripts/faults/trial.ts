import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";

/** What one trial works with: seeded chance, scratch space, and processes that end with it. */
export class Trial {
  readonly folder = mkdtempSync(join(tmpdir(), "afterseq-faults-"));
  /** Every broken promise. A trial passes if there is none. */
  readonly failures: string[] = [];
  readonly counts: Record<string, number> = {};
  readonly #children = new Set<Child>();
  #state: number;
  #bundle: string | undefined;

  constructor(seed: number) {
    this.#state = seed;
  }

  /** From 0 to `bound` - 1. */
  below(bound: number) {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    const mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    const word = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return Math.floor((((word ^ (word >>> 16)) >>> 0) / 2 ** 32) * bound);
  }

  count(name: string, amount = 1) {
    this.counts[name] = (this.counts[name] ?? 0) + amount;
  }

  check(holds: unknown, failure: string) {
    if (!holds) this.failures.push(failure);
  }

  /** Starts child.ts, after `wrapper` if one is given. It is bundled, since thousands of them start. */
  start(wrapper: string[] = []) {
    if (!this.#bundle) {
      this.#bundle = join(this.folder, "child.mjs");
      symlinkSync(join(import.meta.dirname, "../../node_modules"), join(this.folder, "node_modules"));
      buildSync({
        entryPoints: [join(import.meta.dirname, "child.ts")],
        outfile: this.#bundle,
        bundle: true,
        platform: "node",
        format: "esm",
        external: ["level", "pg", "msgpackr-extract"],
        banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
      });
    }
    const child = new Child([...wrapper, process.execPath, this.#bundle]);
    this.#children.add(child);
    void child.ended.then(() => this.#children.delete(child));
    return child;
  }

  async close() {
    await Promise.all([...this.#children].map((child) => child.kill()));
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

export class Child {
  readonly process;
  readonly ended: Promise<unknown>;
  stderr = "";

  constructor([command, ...args]: string[]) {
    this.process = spawn(command, args, { stdio: ["ignore", "ignore", "pipe", "ipc"] });
    this.process.stderr.on("data", (text) => {
      this.stderr += text;
    });
    this.ended = once(this.process, "close");
  }

  /** Runs one of child.ts's jobs. Fails with the job's error, or with code `died`. */
  ask(job: string, input = {}) {
    return new Promise((resolve, reject) => {
      const died = () => reject(Object.assign(new Error(`The process died. ${this.stderr}`), { code: "died" }));
      const listen = ({ output, error, news }) => {
        if (news) return;
        this.process.off("message", listen).off("close", died);
        if (error) reject(Object.assign(new Error(error.message), error));
        else resolve(output);
      };
      this.process.on("message", listen).on("close", died);
      this.process.send({ job, input }, (error) => error && died());
    });
  }

  async kill() {
    this.process.kill("SIGKILL");
    await this.ended;
  }
}

/** Runs `body`, and gives what it counted and what failed. */
export async function runTrial(body: (trial: Trial, rounds: number) => Promise<void>, rounds: number, seed = 1) {
  const trial = new Trial(seed);
  try {
    await body(trial, rounds);
  } finally {
    await trial.close();
  }
  return { counts: trial.counts, failures: trial.failures };
}

/** Polls until `attempt` gives something, and fails after a minute. */
export async function until(what: string, attempt: () => unknown) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await new Promise((go) => setTimeout(go, 10))) {
    const result = await attempt();
    if (result) return result;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** A wrapper for `start`, under which input that is decoded without bound ends the process. */
export const smallHeap = ["env", "NODE_OPTIONS=--max-old-space-size=192"];
