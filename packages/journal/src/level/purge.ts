import { type KeyValue, Ledger, putJson, twinKeys, under, type Write } from "#store";
import { keys } from "./keys.ts";
import type { Settled } from "./settled.ts";

/** Takes the text of removed sessions off the disk. Its work is listed in the store, so a crash only delays it. */
export async function purge(kv: KeyValue, settled: Settled): Promise<void> {
  const done: Write[] = [];
  const generations: string[] = [];
  for await (const [key, value] of kv.scan(under(keys.purges))) {
    const generation = key.slice(keys.purges.length);
    done.push({ type: "del", key });
    // A damaged key could name any session.
    if (value !== "damaged" && (await settled.tombstone(generation))) generations.push(generation);
  }
  if (done.length === 0) return;
  const deletes: Write[] = [];
  for (const prefix of generations.flatMap((each) => [keys.blocks(each), ...twinKeys(keys.receipts(each))])) {
    for await (const [key] of kv.scan(under(prefix))) {
      if (deletes.push({ type: "del", key }) === 10_000) await kv.write(deletes.splice(0));
    }
  }
  await kv.write(deletes);
  await kv.scrub([...generations.map(keys.blocks), ...Ledger.prefixes]);
  await kv.write(done);
}

/** Lists for purging the blocks of deleted sessions that a repair has brought back. */
export async function findUnpurged(kv: KeyValue, settled: Settled): Promise<void> {
  const live = new Set([...settled.ids()].map((id) => settled.row(id)?.generation));
  for await (const generation of settled.generations()) {
    if (live.has(generation) || (await settled.tombstone(generation))?.kind !== "deleted") continue;
    await kv.write([putJson(keys.purge(generation), null)]);
  }
}
