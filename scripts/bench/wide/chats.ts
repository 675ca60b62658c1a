import { openJournal } from "../../../dist/host.js";
import { turn } from "../../../test/support/showcase.ts";
import { chunks } from "../chunks.ts";

export interface Size {
  sessions: number;
  records: number;
}

export const streamed = chunks(100_000, Number(process.env.SEED ?? Date.now() % 1e6));
const tokens = { input: 10, output: 1, cacheRead: 0, cacheWrite: 0 };

function turnOf(n: number, records: number) {
  const from = (n * records) % (streamed.length - records);
  const usage = { type: "usage.reported", usageId: `u${n}`, model: "claude-sonnet-4-5", tokens };
  return turn(`p${n}`, `Take step${n}x`, ...streamed.slice(from, from + records - 3), usage);
}

/** One long chat, in turns of 100 records, and short ones of a turn each. Gives the number of turns. */
export async function fill(path: string, { sessions, records }: Size) {
  const journal = await openJournal({ path });
  let turns = 0;
  const short = async (_, i) => (await journal.create({ id: `chat-${i}` })).append(turnOf(turns++, 20));
  await Promise.all(Array.from({ length: sessions - 1 }, short));
  const long = await journal.create({ id: "long" });
  for (let n = 0; n < records; n += 5000)
    await long.append(Array.from({ length: 50 }, () => turnOf(turns++, 100)).flat());
  await journal.close();
  return turns;
}
