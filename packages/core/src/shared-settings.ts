import type { Listeners } from "./listeners.ts";

/** A few small JSON values that all the daemons of a database have in common, such as tokens. */
export interface SharedSettings {
  /** From memory, which follows the other daemons' updates. */
  get(name: string): unknown;
  /** Atomic across daemons, so `change` may run more than once. */
  update(name: string, change: (value: unknown) => unknown): Promise<void>;
  /** Fires when any value changes. */
  readonly changed: Listeners;
}
