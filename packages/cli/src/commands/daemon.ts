import { InvalidArgumentError, Option } from "commander";
import { type AddCommands, command, wholeNumber } from "../command.ts";
import type { ServeFlags } from "./serve.ts";

function portNumber(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError("A port is at most 65535.");
  return Number(text);
}

export const daemonCommands: AddCommands = (program, context) => {
  command(program, "serve", "run the daemon in the foreground; its options last across restarts", "serve --port 7433")
    .option("--port <n>", "the port to listen on; 0 picks one", portNumber)
    .option("--bind <addr>", "the address to listen on (default: 127.0.0.1)")
    .option("--public-url <url>", "the address that others use, as behind a TLS proxy")
    .option("--allow-origin <origin>", "let pages from this origin connect; repeatable", (one, all: string[] = []) => [
      ...all,
      one,
    ])
    .option("--insecure-http", "allow a bind beyond loopback, unencrypted")
    .option("--db <url>", "keep the journal in PostgreSQL")
    .option("--reset", "forget the options of earlier runs")
    .addOption(new Option("--background").hideHelp())
    .action(async (flags: ServeFlags) => (await import("./serve.ts")).runDaemon(context, flags));

  command(program, "stop", "end the daemon, if one runs", "stop").action(async () => {
    const pid = await (await import("./stop.ts")).stopDaemon(context.home);
    context.result({ stopped: pid !== null, pid }, () =>
      pid === null ? "No daemon is running." : `Stopped the daemon (pid ${pid}).`,
    );
  });

  command(program, "status", "say how the store, peers, copies and outbox are", "status").action(async () => {
    const status = await (await context.connect()).call("status", {});
    context.result(status, () => status.url);
  });
};
