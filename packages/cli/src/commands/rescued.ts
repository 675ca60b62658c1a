import { rescuedPeer } from "#core";
import type { Context } from "../context.ts";

/** Says which rescued copies this machine keeps of the session at `address`, and returns their addresses. */
export async function noteRescued(context: Context, address: string): Promise<string[]> {
  const rows = await (await context.connect()).call("list", { prefix: `${rescuedPeer}/` });
  const addresses = rows.filter(({ rescued }) => rescued?.from === address).map((row) => row.address);
  for (const each of addresses) context.note(`A rescued copy of ${address} remains, as ${each}`);
  return addresses;
}
