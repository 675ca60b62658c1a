import type { PeerOptions } from "#client";
import { AfterseqError, type Wire } from "#core";
import { bridgeMark } from "./bridge.ts";
import { type CommandLine, describeEnding, type Ending, Subprocess } from "./shell.ts";

/** Time to log in and to start the daemon there. */
const dialTimeoutMs = 30_000;

/**
 * A peer that is reached through a command's stdio, such as `docker exec -i box`. `afterseq stdio` is added to the
 * command, unless it has the word `stdio` already.
 */
export function execPeer(command: CommandLine): PeerOptions {
  const line = typeof command === "string" ? command.trim() : command.join(" ");
  if (line === "") throw new AfterseqError("invalid", "The command is empty. One looks like `docker exec -i box`.");
  const added: CommandLine = typeof command === "string" ? `${line} afterseq stdio` : [...command, "afterseq", "stdio"];
  return stdioPeer(/\sstdio(?![\w./-])/.test(line) ? command : added, (ending) => {
    const hint = ending.code === 127 ? " Is the program installed, and afterseq on the PATH where it leads?" : "";
    return new AfterseqError("unreachable", `Its command ${describeEnding(ending)}${hint}`);
  });
}

/** Runs `command` for each dial. `explain` gives the error for when that ends. */
export function stdioPeer(command: CommandLine, explain: (ending: Ending) => AfterseqError): PeerOptions {
  return {
    dialTimeoutMs,
    async dial(signal) {
      const running = new Subprocess(command);
      const { stdin, stdout, stderr } = running.child;
      const close = (): void => {
        running.kill();
        for (const stream of [stdin, stdout, stderr]) stream.destroy();
      };
      const ended = running.ended.then(explain).finally(close);
      signal.addEventListener("abort", close);
      await new Promise<void>((resolve, reject) => {
        let recent = "";
        // Until it is greeted the host sends only heartbeats, so nothing that matters comes with the mark.
        const skip = (bytes: Buffer): void => {
          recent = recent.slice(-bridgeMark.length) + bytes.toString("latin1");
          if (!recent.includes(bridgeMark)) return;
          stdout.pause().off("data", skip);
          resolve();
        };
        stdout.on("data", skip);
        void ended.then(reject);
      });
      signal.removeEventListener("abort", close);
      const wire: Wire = {
        open({ data, closed }) {
          stdout.on("data", data).resume();
          void ended.then(closed);
        },
        send: (bytes, flushed) => void stdin.write(bytes, () => flushed()),
        close,
      };
      return { wire, token: "" };
    },
  };
}
