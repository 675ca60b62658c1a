import type { RowsUpdate } from "../source.ts";
import type { Row } from "./row.ts";

/** The rows that a watch has reported so far. */
export class RowTable {
  readonly rows = new Map<string, Row>();

  apply(update: RowsUpdate): void {
    if (update.kind === "failed") return;
    if (update.kind === "list") this.rows.clear();
    else for (const address of update.removed) this.rows.delete(address);
    for (const row of update.rows) this.rows.set(row.address, row);
  }
}
