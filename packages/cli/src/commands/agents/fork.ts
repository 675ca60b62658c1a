import { resolve } from "node:path";
import { fork, splitAddress } from "#core";
import type { Context } from "../../context.ts";
import { safeLine } from "../../terminal/text.ts";

export interface ForkFlags {
  at?: number;
  agent?: string;
  cwd?: string;
  launch?: string;
}

export async function forkChat(
  context: Context,
  address: string,
  target: string | undefined,
  flags: ForkFlags,
): Promise<void> {
  const host = await context.connect();
  const isPeer = (await host.call("peers", {})).some(({ name }) => name === target);
  const to = isPeer ? `${target}/` : target;
  const { peer } = splitAddress(to ?? "");
  if (peer !== undefined && flags.launch === undefined) await context.checkPeer(peer);
  const here = peer === undefined && flags.launch === undefined;
  const cwd = here && flags.cwd !== undefined ? resolve(flags.cwd) : flags.cwd;
  context.progress(flags.launch === undefined ? "Forking" : `Starting a machine with ${flags.launch}`);
  const { row, ...report } = await fork(host, { ...flags, address, to, cwd });
  context.progress();
  for (const line of report.summary) context.note(line);
  context.result({ ...row, fork: report }, () => safeLine(row.address));
}
