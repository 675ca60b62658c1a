import type { Cursor, Row } from "#core";
import type { RunReader } from "./copies/run-reader.ts";

/** Something that the mux has at an address: a peer's session, or a rescued copy. */
export interface Chat {
  row(): Row;
  /** Another object whenever what it holds is no longer of the same history. */
  readonly history: object;
  /** The end of what may be shown, or null if there is nothing. */
  readonly end: Cursor | null;
  /** What this machine has of it, as of now. */
  reader(): RunReader;
}
