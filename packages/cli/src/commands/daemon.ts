import { InvalidArgumentError, Option } from "commander";
import { counted } from "#core";
import { type AddCommands, CommandError, command, repeated, wholeNumber } from "../command.ts";
import { colors } from "../terminal/colors.ts";
import { safeLine } from "../terminal/text.ts";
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
    .option("--allow-origin <origin>", "let pages from this origin connect; may be repeated", repeated)
    .option("--insecure-http", "allow a bind beyond loopback, unencrypted")
    .addOption(new Option("--db <url>", "keep the journal in PostgreSQL").env("AFTERSEQ_DB"))
    .option("--reset", "forget the options of earlier runs")
    .addOption(new Option("--background").hideHelp())
    .action(async (flags: ServeFlags) => (await import("./serve.ts")).runDaemon(context, flags));

  command(program, "stop", "end the daemon, if one runs", "stop").action(async () => {
    const pid = await (await import("./daemon/stop.ts")).stopDaemon(context.home);
    context.result({ stopped: pid !== null, pid }, () =>
      pid === null ? "No daemon is running." : `Stopped the daemon (pid ${pid}).`,
    );
  });

  command(program, "status", "say how the store, peers, copies and outbox are", "status").action(async () =>
    (await import("./daemon/status.ts")).printStatus(context),
  );

  command(program, "verify", "check every record of this host's sessions", "verify").action(async () => {
    const host = await context.connect();
    context.progress("Checking every record");
    const verification = await host.verify();
    const { sessions, records, damage } = verification;
    context.result(verification, () =>
      [
        `${counted(records, "record")} in ${counted(sessions, "session")} ${records === 1 ? "is" : "are"} whole.`,
        ...damage.map(
          ({ address, message }) => `${colors.red(safeLine(address ?? "The store"))}: ${safeLine(message)}`,
        ),
      ].join("\n"),
    );
    if (damage.length > 0) throw new CommandError(`The journal is damaged in ${counted(damage.length, "place")}.`);
  });

  const service = command(program, "service", "start the daemon at boot, with systemd or launchd", "service install");
  command(service, "install", "install the service and start it", "service install")
    .option("--print", "print its definition, and change nothing")
    .action(async ({ print = false }: { print?: boolean }) =>
      (await import("./daemon/service.ts")).installService(context, print),
    );
  command(service, "uninstall", "stop the service and remove it; the home stays", "service uninstall").action(
    async () => (await import("./daemon/service.ts")).uninstallService(context),
  );
};
