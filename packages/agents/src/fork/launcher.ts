import { spawn } from "node:child_process";
import { Socket } from "node:net";
import { AfterseqError, agentLimits } from "#core";
import { type Environment, withoutSecrets } from "../acp/process.ts";

export interface Launch {
  name: string;
  command: readonly string[];
  cwd: string;
  env: Environment;
  signal: AbortSignal;
}

const tailChars = 2000;
/** A link with a token anywhere on a line, as `serve` prints it; an ssh link only alone, since logs name those too. */
const linkPattern = /https?:\/\/[^\s"']+#token=[\w%.~-]+(?=.*\r?\n)|^ssh:\/\/\S+(?=\s*\n)/m;

/** Runs a launcher until it prints a link. It is then left alone: it may be what keeps the machine running. */
export function launch({ name, command: [program = "", ...args], cwd, env, signal }: Launch): Promise<string> {
  const child = spawn(program, args, {
    cwd,
    env: withoutSecrets(env),
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let [stdout, stderr] = ["", ""];
  let giveUp = (): void => {};
  const deadline = setTimeout(() => giveUp(), agentLimits.launchMs);
  return new Promise<string>((resolve, reject) => {
    const fail = (what: string): void => {
      const said = stderr.trim().replace(/#token=\S+/g, "#token=…");
      const message = `The launcher "${name}" ${what}.${said && ` The end of its stderr:\n${said}`}`;
      reject(new AfterseqError("agent", message.toWellFormed()));
    };
    giveUp = (): void => {
      if (child.pid !== undefined && child.exitCode === null && child.signalCode === null) process.kill(-child.pid);
      fail(
        signal.aborted ? "was stopped with the daemon" : `printed no link in ${agentLimits.launchMs / 60_000} minutes`,
      );
    };
    const take = (text: string): void => {
      const link = linkPattern.exec(stdout + text)?.[0];
      stdout = (stdout + text).slice(-tailChars);
      if (link !== undefined) resolve(link);
    };
    signal.addEventListener("abort", giveUp);
    child.stdout.setEncoding("utf8").on("data", take);
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-tailChars);
    });
    child.on("error", ({ message }) => fail(`could not be started (${message})`));
    child.on("exit", (code, killedBy) => {
      // What it printed last may still be in the pipes, and something that it started may hold them open for good.
      const conclude = (): void => {
        clearTimeout(timer);
        take("\n");
        fail(code === 0 ? "ended without printing a link on stdout" : `failed (${killedBy ?? `exit code ${code}`})`);
      };
      const timer = setTimeout(conclude, 1000);
      child.on("close", conclude);
    });
  }).finally(() => {
    clearTimeout(deadline);
    signal.removeEventListener("abort", giveUp);
    child.unref();
    for (const stream of child.stdio) if (stream instanceof Socket) stream.unref();
  });
}
