import { type KeyValue, under, type Write } from "#store";
import { keys } from "./keys.ts";

/** Takes the text of removed sessions off the disk. Its work is listed in the store, so a crash only delays it. */
export async function purge(kv: KeyValue): Promise<void> {
  const done: Write[] = [];
  for await (const [key] of kv.scan(under(keys.purges))) {
    const generation = key.slice(keys.purges.length);
    await deleteUnder(kv, keys.blocks(generation));
    await deleteUnder(kv, keys.receipts(generation));
    done.push({ type: "del", key });
  }
  if (done.length === 0) return;
  // A delete only hides a value. Rewriting its range is what removes it.
  for (const { key } of done) await kv.compact(keys.blocks(key.slice(keys.purges.length)));
  await kv.compact(keys.commits);
  await kv.compact(keys.rows);
  await kv.write(done, { sync: false });
}

async function deleteUnder(kv: KeyValue, prefix: string): Promise<void> {
  const deletes: Write[] = [];
  for await (const [key] of kv.scan(under(prefix))) {
    if (deletes.push({ type: "del", key }) === 1000) await kv.write(deletes.splice(0), { sync: false });
  }
  if (deletes.length > 0) await kv.write(deletes, { sync: false });
}
