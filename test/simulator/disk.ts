import { logIn } from "../support/memory-location.ts";
import type { Process, World } from "./world.ts";

export type Image = Map<string, Uint8Array>;

function apply(image: Image, writes) {
  for (const write of writes) {
    if (write.type === "put") image.set(write.key, write.value);
    else image.delete(write.key);
  }
}

/**
 * A disk with a LevelDB on it, vices included: what is not synced may be lost in a crash, a write that failed may have
 * landed, and writes that follow a failed one succeed and are gone at the next open.
 */
export class Disk {
  /** What would survive a power cut. */
  durable: Image;
  /** While set, writes fail. */
  full = false;
  /** Written, and not yet synced. */
  #unsynced = [];
  /** What the open database reads. */
  #cache: Image | undefined;
  readonly #world: World;

  constructor(world: World, image: Image = new Map()) {
    this.#world = world;
    this.durable = new Map(image);
  }

  /** The disk as a snapshot of the machine's memory would have it. */
  withCache(): Image {
    const image = new Map(this.durable);
    for (const writes of this.#unsynced) apply(image, writes);
    return image;
  }

  powerCut() {
    const kept = this.#world.dice.int(0, this.#unsynced.length);
    if (kept < this.#unsynced.length) this.#world.count("unsynced write lost");
    this.#unsynced.length = kept;
    this.#sync();
  }

  /** Flips a bit in one of the values under `prefix`, and returns its key. */
  rot(prefix: string) {
    const { dice } = this.#world;
    const key = dice.pick([...this.durable.keys()].filter((each) => each.startsWith(prefix)));
    if (key === undefined) return undefined;
    const value = this.durable.get(key).slice();
    value[dice.int(0, value.length - 1)] ^= 1 << dice.int(0, 7);
    this.durable.set(key, value);
    this.#cache?.set(key, value);
    return key;
  }

  /** The database as one process sees it. */
  location(process: Process) {
    const world = this.#world;
    const { dice } = world;
    const pause = (share: number) =>
      dice.chance(share) || !process.alive
        ? new Promise((resolve) => process.after(dice.chance(0.05) ? dice.int(20, 300) : 1, resolve))
        : undefined;
    const failIfFull = async () => {
      if (this.full) throw new Error("no space left on device");
    };
    let visible: Image | undefined;
    let poisoned = false;
    const opened = () => {
      if (!visible) throw new Error("the database is not open");
      return visible;
    };
    const db = {
      open: async () => {
        await pause(0.3);
        this.#sync();
        this.#cache = visible = new Map(this.durable);
        poisoned = false;
      },
      close: async () => {
        visible = undefined;
      },
      getMany: async (keys) => {
        const values = keys.map((key) => opened().get(key));
        await pause(0.2);
        return values;
      },
      batch: async (writes, { sync }) => {
        await pause(0.1);
        opened();
        if (this.full) {
          world.count("write failed");
          if (!poisoned && dice.chance(0.4)) this.#unsynced.push(writes);
          poisoned = true;
          await failIfFull();
        }
        if (!poisoned) this.#unsynced.push(writes);
        await pause(sync ? 1 : 0);
        if (sync && !poisoned) this.#sync();
        apply(opened(), writes);
      },
      iterator: ({ gt, gte, lt, lte, reverse, limit }) => {
        const within = ([key]) => !(key <= gt || key < gte || key >= lt || key > lte);
        const sorted = [...opened()].filter(within).sort(([a], [b]) => (a < b === !reverse ? -1 : 1));
        const entries = sorted.slice(0, limit);
        return {
          async nextv(size) {
            await pause(0.1);
            opened();
            return entries.splice(0, size);
          },
          async close() {},
        };
      },
    };
    return { db, log: logIn(db), name: "a simulated disk", dependable: true, checkRoom: failIfFull };
  }

  #sync() {
    for (const writes of this.#unsynced.splice(0)) apply(this.durable, writes);
  }
}
