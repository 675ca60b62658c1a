/** The low bits choose one of 256 shards. */
const shardMask = 255;
const firstSlots = 8;

/**
 * A set of 53-bit checksums, at about 12 bytes each: a `Set` takes five times that, and a big transcript has millions.
 * It grows a shard at a time, so it is never held twice.
 */
export class Marks {
  readonly #shards: { slots: Float64Array; count: number }[] = [];

  get empty(): boolean {
    return this.#shards.length === 0;
  }

  has(mark: number): boolean {
    const slots = this.#shards[mark & shardMask]?.slots;
    return slots !== undefined && slots[slotOf(slots, mark)] !== 0;
  }

  /** Says whether it was new. */
  add(mark: number): boolean {
    const shard = this.#shards[mark & shardMask] ?? { slots: new Float64Array(firstSlots), count: 0 };
    this.#shards[mark & shardMask] = shard;
    const slot = slotOf(shard.slots, mark);
    if (shard.slots[slot] !== 0) return false;
    shard.slots[slot] = mark + 1;
    if (++shard.count > shard.slots.length * 0.8) {
      const larger = new Float64Array(Math.ceil(shard.slots.length * 1.5));
      for (const stored of shard.slots) if (stored !== 0) larger[slotOf(larger, stored - 1)] = stored;
      shard.slots = larger;
    }
    return true;
  }
}

/** Where `mark` is or would go. Slots hold the mark plus one, so that zero can mean empty. */
function slotOf(slots: Float64Array, mark: number): number {
  let slot = Math.floor((mark / 2 ** 53) * slots.length);
  while (slots[slot] !== 0 && slots[slot] !== mark + 1) slot = slot + 1 < slots.length ? slot + 1 : 0;
  return slot;
}

const half = 32 ** 5;

/** A mark as text. In two parts, because small integers print several times as fast. */
export function formatMark(mark: number): string {
  return Math.floor(mark / half).toString(32) + (mark % half).toString(32).padStart(5, "0");
}

/** Zero for text that is no mark. */
export function parseMark(text: string): number {
  return Math.abs(Number.parseInt(text.slice(0, 11), 32) || 0) % 2 ** 53;
}
