// What must not vanish unseen is kept twice, at the two ends of the key space. Damage that takes both twins
// in one stroke also takes the blocks between them, and a missing block is always noticed.

import type { Stored } from "./envelope.ts";
import type { KeyValue } from "./key-value.ts";
import { under } from "./keys.ts";
import type { Write } from "./level-store.ts";

export const sides = ["!", "~"] as const;

export function twinKeys(key: string): string[] {
  return sides.map((side) => side + key);
}

export function twinWrites(write: Write): Write[] {
  return twinKeys(write.key).map((key) => ({ ...write, key }));
}

/** Each key's value, from whichever twin is whole. Twins that disagree are damaged. */
export async function getTwins(kv: KeyValue, keys: readonly string[]): Promise<(Stored | undefined)[]> {
  const values = await kv.get(keys.flatMap(twinKeys));
  return keys.map((_, i) => {
    const [first, second] = [values[2 * i], values[2 * i + 1]];
    if (!(first instanceof Uint8Array)) return second ?? first;
    if (!(second instanceof Uint8Array)) return first;
    return first.length === second.length && first.every((byte, at) => byte === second[at]) ? first : "damaged";
  });
}

/** Writes again each twin under `prefix` that is missing or damaged, so that the next fault also finds two. */
export async function mendTwins(kv: KeyValue, prefix: string): Promise<void> {
  for (const [side, other] of [sides, [sides[1], sides[0]]]) {
    const twins: Extract<Write, { type: "put" }>[] = [];
    const mend = async (): Promise<void> => {
      const held = await kv.get(twins.map(({ key }) => key));
      const writes = twins.splice(0).filter((_, i) => !(held[i] instanceof Uint8Array));
      if (writes.length > 0) await kv.write(writes);
    };
    for await (const [key, value] of kv.scan(under(side + prefix))) {
      if (value !== "damaged" && twins.push({ type: "put", key: other + key.slice(1), value }) === 1000) await mend();
    }
    await mend();
  }
}
