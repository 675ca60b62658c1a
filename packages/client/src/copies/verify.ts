import { type Damage, hasCode, recordsOf, type Verification } from "#core";
import type { Catalog } from "../catalog.ts";

/** Reads every block of every copy. A damaged one leaves an ordinary copy as it is read, and is fetched again. */
export async function verifyCopies(mux: Catalog): Promise<Verification> {
  const damage: Damage[] = (await mux.store.audit()).map((message) => ({ address: null, message }));
  const rows = mux.rows.all();
  let records = 0;
  for (const { address, rescued } of rows) {
    const reader = mux.chat(address)?.reader();
    for (const { start, end } of reader?.spans ?? []) {
      try {
        records += recordsOf((await reader?.before(end, start.seq)) ?? { blocks: [] }).length;
      } catch (error) {
        if (!hasCode(error, "damaged")) throw error;
        const advice = rescued
          ? `The others are whole: \`afterseq tail\` with \`--after-seq ${end.seq}\` reads past them. Save them, then remove it.`
          : "They are fetched again when their host is in reach.";
        damage.push({ address, message: `${error.message} ${advice}` });
      }
    }
  }
  return { sessions: rows.length, records, damage };
}
