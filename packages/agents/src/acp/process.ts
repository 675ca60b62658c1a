import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { AfterseqError, formatBytes, isObject, limits, systemRuntime, truncate, within } from "#core";
import { guard } from "./watchdog.ts";

export type Environment = Record<string, string | undefined>;
export type Message = Record<string, unknown>;

const tailChars = 2000;
/** An agent that prints this much besides ACP, with no message in between, is not speaking it. */
const maxStrayChars = 1024 * 1024;
/** How long the pipes of a process that has exited are read for. Something that it started may be holding them open. */
const lastWordsMs = 3000;

/** `env` without afterseq's settings, and without links, which hold tokens. */
export function withoutSecrets(env: Environment): Environment {
  return Object.fromEntries(
    Object.entries(env).filter(([name, value]) => !/^AFTERSEQ_/i.test(name) && !value?.includes("#token=")),
  );
}

/** An agent's process, as JSON-RPC messages in and out. It is read only as fast as its messages are taken. */
export class AgentProcess {
  /** Resolves, with how, once the process is gone. */
  readonly exited: Promise<string>;
  readonly #program: string;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #kill: (() => Promise<void>) | undefined;
  readonly #stderrEnded: Promise<unknown>;
  #stderr = "";
  #stray = "";
  #strayChars = 0;
  #spoke = false;

  constructor([program = "", ...args]: readonly string[], cwd: string, env: Environment) {
    this.#program = program;
    const child = spawn(program, args, { cwd, env: withoutSecrets(env), detached: true });
    this.#child = child;
    this.exited = new Promise((resolve) => {
      child.on("error", ({ message }) => resolve(`could not be started (${describeSpawnError(message)})`));
      child.on("exit", (code, signal) => resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`));
    });
    this.#kill = child.pid === undefined ? undefined : guard(child);
    void this.exited.then(() => this.#kill?.());
    child.stdin.on("error", () => {});
    child.stdout.setEncoding("utf8");
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-tailChars);
    });
    this.#stderrEnded = new Promise((resolve) => child.stderr.on("close", resolve).resume());
  }

  /** Whether it has printed something, and none of that was ACP. */
  get onlyStray(): boolean {
    return !this.#spoke && this.#stray !== "";
  }

  /** Resolves once the process has taken it, or is gone. */
  send(message: unknown): Promise<void> {
    return new Promise((resolve) => this.#child.stdin.write(`${JSON.stringify(message)}\n`, () => resolve()));
  }

  /** The messages that it prints, a read at a time. Other lines, such as a banner, are skipped. */
  async *messages(): AsyncGenerator<Message[]> {
    let partial = "";
    for await (const text of this.#read()) {
      const lines = text.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      if (partial.length > limits.appendBytes) {
        throw new Error(`printed a line of more than ${formatBytes(limits.appendBytes)}`);
      }
      yield lines.flatMap((line) => this.#parse(line));
    }
    this.#parse(partial);
    throw new Error((await within(systemRuntime, lastWordsMs, this.exited)) ?? "closed its output");
  }

  /** Ends the process and all that it started. */
  async stop(): Promise<void> {
    await this.#kill?.();
    await this.exited;
    await within(systemRuntime, lastWordsMs, this.#stderrEnded);
    for (const stream of this.#child.stdio) stream?.destroy();
  }

  /** `what` went wrong, with the last that the process said. */
  error(what: string): AfterseqError {
    const parts = [`The agent (${this.#program}) ${what}${/[.!?]$/.test(what) ? "" : "."}`];
    if (this.#stray) parts.push(`It printed something that is not ACP: ${this.#stray}`);
    if (this.#stderr.trim()) parts.push(`The end of its stderr:\n${this.#stderr.trim()}`);
    return new AfterseqError("agent", parts.join("\n").toWellFormed());
  }

  /** Waits for the next text, but not for long once the process has exited. */
  async *#read(): AsyncGenerator<string> {
    const { stdout } = this.#child;
    let gone = false;
    let wake = (): void => {};
    for (const event of ["readable", "close", "error"]) stdout.on(event, () => wake());
    void this.exited.then(() => {
      gone = true;
      wake();
    });
    while (!stdout.destroyed) {
      const text: string | null = stdout.read();
      if (text !== null) {
        yield text;
        continue;
      }
      const woken = new Promise<true>((resolve) => {
        wake = () => resolve(true);
      });
      if (!(await (gone ? within(systemRuntime, lastWordsMs, woken) : woken))) return;
    }
  }

  #parse(line: string): Message[] {
    try {
      const message: unknown = JSON.parse(line);
      if (isObject(message) && message.jsonrpc === "2.0") {
        this.#spoke = true;
        this.#stray = "";
        this.#strayChars = 0;
        return [message];
      }
    } catch {
      // Counted below.
    }
    this.#stray ||= truncate(line.trim(), 200);
    this.#strayChars += line.length + 16;
    if (this.#strayChars > maxStrayChars) throw new Error("does not speak ACP");
    return [];
  }
}

function describeSpawnError(message: string): string {
  if (message.endsWith("ENOENT")) return "the program was not found; install it, or add the agent with its full path";
  return message.endsWith("EACCES") ? "the file is not executable" : message;
}
