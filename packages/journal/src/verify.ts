import {
  advance,
  type Damage,
  decodeBlock,
  hasCode,
  headOf,
  type StoredRow,
  sameCursor,
  startOf,
  type Verification,
} from "#core";
import type { DamageReport } from "./history.ts";
import type { Records } from "./store.ts";

/** Decodes every record and takes its digest again. */
export async function verify(store: Records, report: DamageReport): Promise<Verification> {
  const damage: Damage[] = await store.audit();
  const rows = (await store.allRows("")).filter(({ arrivingFrom }) => arrivingFrom === undefined);
  let records = 0;
  for (const { id, generation } of rows) {
    const [row] = await store.rows([id]);
    if (row?.generation !== generation) continue;
    const intact = await intactRecords(store, row);
    records += intact;
    const damagedAt = intact < row.lastSeq ? intact + 1 : row.damagedAt;
    if (damagedAt === null || !(await stillHas(store, row))) continue;
    report(row, damagedAt);
    const kept = intact > 0 ? `Records 1 to ${intact} are whole: \`afterseq export\` saves them. ` : "";
    damage.push({
      address: row.id,
      message:
        `Damaged from record ${damagedAt}. ${kept}` +
        "Machines that kept a copy have it under `afterseq ls --rescued`. Then remove the session, and import an export.",
    });
  }
  return { sessions: rows.length, records, damage };
}

/** A session that was removed, moved or restored while it was being read is not damaged. */
async function stillHas(store: Records, row: StoredRow): Promise<boolean> {
  const [now] = await store.rows([row.id]);
  if (now?.generation !== row.generation || now.arrivingFrom !== undefined) return false;
  return now.damagedAt !== null || (await intactRecords(store, now)) < now.lastSeq;
}

async function intactRecords(store: Records, row: StoredRow): Promise<number> {
  let cursor = startOf(row.generation);
  try {
    for await (const block of store.blocksAfter(row, 0)) {
      if (cursor.seq >= row.lastSeq || !sameCursor(block.start, cursor)) break;
      if (!sameCursor(decodeBlock(block).reduce(advance, cursor), block.end)) break;
      if (block.end.seq === row.lastSeq && !sameCursor(block.end, headOf(row))) break;
      cursor = block.end;
    }
  } catch (error) {
    if (!hasCode(error, "damaged")) throw error;
  }
  return Math.min(cursor.seq, row.lastSeq);
}
