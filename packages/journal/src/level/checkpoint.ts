import { type Block, hasCode, isLoose, reseal, sameCursor } from "#core";
import { putJson, twinWrites, type Write } from "#store";
import { looseBytes, passesSeal } from "../pieces.ts";
import { keys } from "./keys.ts";
import type { Recent } from "./recent.ts";
import type { Settled } from "./settled.ts";

/** Each may read its earlier blocks back, and holds them until it is sealed. */
const tailsAtOnce = 32;

/** The writes that move everything recent but the rows under its own keys. */
export async function checkpointWrites(recent: Recent, settled: Settled): Promise<Write[]> {
  const writes: Write[] = [];
  for (const receipt of recent.receipts.values())
    writes.push(...twinWrites(putJson(keys.receipt(receipt.head.generation, receipt.key), receipt)));
  for (const [generation, tombstone] of recent.tombstones) {
    const key = keys.tombstone(generation);
    if (tombstone) writes.push(...twinWrites(putJson(key, tombstone)), putJson(keys.purge(generation), null));
    else writes.push(...twinWrites({ type: "del", key }));
  }
  const tails = [...recent.tails.values()];
  for (let from = 0; from < tails.length; from += tailsAtOnce) {
    const some = tails.slice(from, from + tailsAtOnce).map((tail) => tailWrites(tail.blocks(), settled));
    for (const write of (await Promise.all(some)).flat()) writes.push(write);
  }
  return writes;
}

const keyOf = ({ end }: Block): string => keys.block(end.generation, end.seq);

async function tailWrites(blocks: Block[], settled: Settled): Promise<Write[]> {
  const writes: Write[] = [];
  for (const [index, block] of blocks.entries()) {
    let stored = [block];
    if (isLoose(block) && (passesSeal(block.start, block.end.seq) || block.rawBytes >= looseBytes)) {
      const earlier = index === 0 ? await looseBefore(block, settled) : [];
      for (const replaced of earlier) writes.push({ type: "del", key: keyOf(replaced) });
      stored = reseal({ start: (earlier[0] ?? block).start, end: block.end, blocks: [...earlier, block] });
    }
    for (const each of stored) writes.push({ type: "put", key: keyOf(each), value: each.bytes });
  }
  return writes;
}

async function looseBefore({ start }: Block, settled: Settled): Promise<Block[]> {
  const blocks: Block[] = [];
  if (start.seq === 0) return blocks;
  try {
    for await (const block of settled.blocksEndingBy(start.generation, start.seq)) {
      if (!isLoose(block) || !sameCursor(block.end, blocks[0]?.start ?? start)) break;
      blocks.unshift(block);
    }
  } catch (error) {
    // Damage stays where it is, for readers to report. It must not stop other sessions' checkpoint.
    if (!hasCode(error, "damaged")) throw error;
  }
  return blocks;
}
