import { resolve } from "node:path";
import { AfterseqError, counted, type Host, parse, rescuedPeer, SessionId, splitAddress, systemRuntime } from "#core";
import { type AddCommands, CommandError, command, exitCodes } from "../command.ts";
import type { Context } from "../context.ts";
import { safeLine } from "../terminal/text.ts";

export const writeCommands: AddCommands = (program, context) => {
  command(
    program,
    "new [address]",
    "create a session; PEER/ gives one on a peer a random id",
    "new a --title 'Fix the build'",
    "new vm/ --agent claude",
  )
    .option("--title <title>", "its title")
    .option("--agent <name>", "the agent that takes its prompts")
    .option("--cwd <dir>", "the folder that the agent works in")
    .action(async (address: string | undefined, flags: { title?: string; agent?: string; cwd?: string }) => {
      const { peer, id } = splitAddress(address ?? "");
      const random = id === "" && address !== "";
      if (!random) parse(SessionId, id, "session id");
      if (peer !== undefined) await context.checkPeer(peer);
      const host = await context.connect();
      // The daemon has its own working folder. A path on a peer is that machine's to read.
      const cwd = peer === undefined && flags.cwd !== undefined ? resolve(flags.cwd) : flags.cwd;
      const { row } = await host.create({
        ...flags,
        cwd,
        id: random && peer !== undefined ? `${peer}/${systemRuntime.newId().slice(1, 11)}` : address,
      });
      context.result(row, () => safeLine(row.address));
    });

  command(
    program,
    "append <address>",
    "append the JSON Lines events on stdin",
    `echo '{"type":"note","text":"hi"}' | afterseq append a`,
  )
    .option("--key <key>", "append them once, however often this is run")
    .action(async (address: string, { key }: { key?: string }) =>
      (await import("./writes/append.ts")).append(context, address, key),
    );

  command(program, "rename <address> <title>", "set a session's title", "rename a 'Fix the build'").action(
    async (address: string, title: string) => {
      const host = await context.connect();
      await (await host.session(address)).rename(title);
      context.result(await host.call("row", { address }), () => `Renamed ${safeLine(address)}.`);
    },
  );

  command(
    program,
    "pin <address>",
    "keep a peer's session whole here, or spare one of this host's from retention",
    "pin vm/a",
  ).action((address: string) => pin(context, address, true));
  command(program, "unpin <address>", "undo a pin", "unpin vm/a").action((address: string) =>
    pin(context, address, false),
  );

  command(program, "rm <address>", "delete a session on its host, and so everywhere", "rm vm/a --yes", "rm vm/a --copy")
    .option("-y, --yes", "do not ask")
    .option("--copy", "drop only this machine's copy")
    .action(async (address: string, { yes = false, copy = false }: { yes?: boolean; copy?: boolean }) => {
      const host = await context.connect();
      // A rescued copy has no host to fetch it from again, so it is asked about either way.
      if (copy && splitAddress(address).peer !== rescuedPeer) await dropCopy(host, address);
      else await remove(context, host, address, yes);
      const rescued = await context.rescuedCopies(address);
      context.noteRescued(rescued);
      context.result(
        { address, removed: copy ? "copy" : "session", rescued: rescued.map((row) => row.address) },
        () => `${copy ? "Dropped the copy of" : "Deleted"} ${safeLine(address)}.`,
      );
    });
};

async function pin(context: Context, address: string, pinned: boolean): Promise<void> {
  const host = await context.connect();
  const own = splitAddress(address).peer === undefined;
  if (own) {
    const session = await host.session(address);
    const metadata = { pinned: pinned ? "true" : null };
    if (session.row.pinned !== pinned) await session.append([{ type: "session.updated", metadata }]);
  } else {
    context.progress(`Fetching all of ${address}`);
    await host.call("copy.pin", { address, pinned });
  }
  const row = await host.call("row", { address });
  context.result(row, () => `${pinned ? "Pinned" : "Unpinned"} ${safeLine(address)}.`);
  if (pinned && !own && row.freshness === "stale")
    context.note("What the copy lacks is fetched when its host is back.");
}

async function dropCopy(host: Host, address: string): Promise<void> {
  if (splitAddress(address).peer === undefined) {
    throw new AfterseqError("invalid", `"${address}" is not a copy: a copy's address is PEER/ID.`);
  }
  await host.call("copy.drop", { address });
}

async function remove(context: Context, host: Host, address: string, yes: boolean): Promise<void> {
  // Opened before asking, so that the answer is about this generation and no later one.
  const session = await host.session(address);
  if (!yes) {
    const { title, messageCount } = session.row;
    const what = `${address} (${title ? `"${safeLine(title)}", ` : ""}${counted(messageCount, "message")})`;
    const effect =
      splitAddress(address).peer === rescuedPeer
        ? `This deletes ${what}, which may be the last copy of that chat.`
        : `This deletes ${what} on its host, and every copy of it.`;
    if (!context.interactive) throw new CommandError(`${effect} Pass --yes to go ahead.`, exitCodes.usage);
    if (!/^y(es)?$/i.test((await context.ask(`${effect} Go ahead? [y/N]`)).trim())) {
      throw new CommandError("Nothing was deleted.");
    }
  }
  await session.remove();
}
