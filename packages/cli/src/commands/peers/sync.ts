import { AfterseqError, counted, formatBytes, rescuedPeer, splitAddress } from "#core";
import type { Context } from "../../context.ts";

export async function sync(context: Context, name: string | undefined): Promise<void> {
  const host = await context.connect();
  const label = `Syncing ${name ?? "every peer"}`;
  context.progress(label);
  let syncing = true;
  const timer = setInterval(async () => {
    const status = await host.call("copies", {}).catch(() => undefined);
    if (status && syncing) context.progress(`${label}: ${formatBytes(status.bytes + status.keptBytes)} of copies`);
  }, 500).unref();
  // Each by itself, so that a machine which sleeps does not hide how the others went.
  const names = name === undefined ? (await host.call("peers", {})).map((peer) => peer.name) : [name];
  const outcomes = await Promise.allSettled(names.map((peer) => host.call("sync", { peer })));
  syncing = false;
  clearInterval(timer);

  const errors = outcomes.flatMap((each) => (each.status === "rejected" ? [AfterseqError.from(each.reason)] : []));
  const synced = names.filter((_, i) => outcomes[i]?.status === "fulfilled");
  const [all, rows] = await Promise.all([host.call("peers", {}), host.call("list", { prefix: `${rescuedPeer}/` })]);
  const peers = all.filter((peer) => synced.includes(peer.name));
  const lines = peers.map((peer) => `${peer.name} is current, with ${counted(peer.sessions, "session")}.`);
  if (!context.json || !errors[0])
    context.result(peers, () => (names.length > 0 ? lines.join("\n") : "There are no peers to sync."));
  for (const peer of synced) {
    const { length } = rows.filter(({ rescued }) => splitAddress(rescued?.from ?? "").peer === peer);
    if (length > 0)
      context.note(
        `This machine has history of ${counted(length, "chat")} that ${peer} lacks: \`afterseq ls --rescued\`.`,
      );
  }
  if (errors[0]) throw new AfterseqError(errors[0].code, errors.map(({ message }) => message).join("\n"));
}
