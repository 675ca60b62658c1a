import type { Row } from "#core";

/** How many turns may run at once among the sessions of one group, such as a workspace. */
export type Cap = (row: Row) => { group: string; max: number } | undefined;

/** A place among the running turns, or in the line for one. */
export interface Slot {
  readonly granted: boolean;
  release(): void;
}

/** Bounds the turns that run at once. Those that must wait start in the order in which they asked. */
export class Slots {
  readonly #max: number;
  readonly #cap: Cap | undefined;
  readonly #running = new Map<Slot, string | undefined>();
  readonly #waiting = new Map<Slot, () => void>();

  constructor(max: number, cap: Cap | undefined) {
    this.#max = max;
    this.#cap = cap;
  }

  /** `wake` is called if the slot is granted later. */
  request(row: Row, wake: () => void): Slot {
    const slot = {
      granted: false,
      release: (): void => {
        this.#waiting.delete(slot);
        if (this.#running.delete(slot)) this.admit();
      },
    };
    const take = (): boolean => {
      const cap = this.#cap?.(row);
      if (this.#running.size >= this.#max) return false;
      if (cap && [...this.#running.values()].filter((group) => group === cap.group).length >= cap.max) return false;
      this.#waiting.delete(slot);
      this.#running.set(slot, cap?.group);
      slot.granted = true;
      return true;
    };
    if (!take()) this.#waiting.set(slot, () => take() && wake());
    return slot;
  }

  admit(): void {
    for (const attempt of this.#waiting.values()) {
      if (this.#running.size >= this.#max) return;
      attempt();
    }
  }
}
