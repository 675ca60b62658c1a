import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { AfterseqError, systemRuntime, within } from "#core";

/** A program and its arguments, or a line for `sh`. */
export type CommandLine = string | readonly [string, ...string[]];

export interface Ending {
  /** Null if a signal ended it. 127, as from a shell, if there is no such program. */
  code: number | null;
  /** The last of what it wrote to stderr. */
  stderr: string;
}

const stderrChars = 600;
const wakeTimeoutMs = 120_000;
const probeTimeoutMs = 25_000;

/** One of the user's own commands, running in their home folder with no terminal. */
export class Subprocess {
  readonly child: ChildProcessWithoutNullStreams;
  readonly ended: Promise<Ending>;

  constructor(command: CommandLine) {
    const [program, ...args] = typeof command === "string" ? ["/bin/sh", "-c", command] : command;
    const child = spawn(program, args, { cwd: existsSync(homedir()) ? homedir() : "/", detached: true });
    this.child = child;
    let stderr = "";
    child.stdin.on("error", () => {});
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-stderrChars);
    });
    this.ended = new Promise((resolve) => {
      const end = (code: number | null): void => resolve({ code, stderr: stderr.trim() });
      child.on("error", (error) => resolve({ code: 127, stderr: error.message }));
      child.on("close", end);
      // What it left in the background, such as ssh's shared connection, can keep its pipes open for good.
      child.on("exit", (code) => void sleep(100, code, { ref: false }).then(end));
    });
  }

  /** Ends it, with whatever else its shell started. */
  kill(): void {
    const { pid, exitCode, signalCode } = this.child;
    // Once it has been collected, its number may be another's.
    if (pid === undefined || exitCode !== null || signalCode !== null) return;
    try {
      process.kill(-pid, "SIGTERM");
    } catch {
      // It was ending anyway, or runs as another user.
    }
  }
}

export function describeEnding({ code, stderr }: Ending): string {
  return `${code === null ? "was killed" : `exited with ${code}`}${stderr ? `: ${stderr}` : "."}`;
}

/** With no input, and its output ignored. */
export function runQuietly(command: CommandLine): Subprocess {
  const running = new Subprocess(command);
  running.child.stdin.end();
  running.child.stdout.resume();
  return running;
}

/** A peer's `wake` that runs a command. */
export function wakeCommand(command: CommandLine): () => Promise<void> {
  return async () => {
    // One that outlasts the wait is left to run: it may be the machine itself.
    const ending = await within(systemRuntime, wakeTimeoutMs, runQuietly(command).ended);
    if (ending && ending.code !== 0) throw new AfterseqError("unreachable", `the command ${describeEnding(ending)}`);
  };
}

/** A peer's `probe` that runs a command, which exits with 0 if the machine is running. */
export function probeCommand(command: CommandLine): () => Promise<boolean> {
  return async () => {
    const running = runQuietly(command);
    const ending = await within(systemRuntime, probeTimeoutMs, running.ended);
    running.kill();
    if (!ending) throw new AfterseqError("unreachable", `Its probe took more than ${probeTimeoutMs / 1000} seconds.`);
    // The shell's codes for a command that cannot run, which says nothing about the machine.
    if (ending.code === 126 || ending.code === 127) {
      throw new AfterseqError("unreachable", `Its probe ${describeEnding(ending)}`);
    }
    return ending.code === 0;
  };
}
