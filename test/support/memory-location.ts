import { MemoryLevel } from "memory-level";

const keyOf = (number: number) => `commit/${String(number).padStart(12, "0")}`;
const encodings = { keyEncoding: "utf8", valueEncoding: "view" };

/** A commit log kept in a level store, so that one image holds a whole journal, and its faults hit both. */
export function logIn(db) {
  const entries = async () => {
    const iterator = db.iterator({ gte: "commit/", lt: "commit0", ...encodings });
    return iterator.nextv(1e6).finally(() => iterator.close());
  };
  return {
    bytes: 0,
    async read(afterNumber: number) {
      const all = (await entries()).map(([key, data]) => [Number(key.slice("commit/".length)), data]);
      const commits = new Map(all.filter(([number]) => number > afterNumber));
      return { commits, lastNumber: Math.max(afterNumber, ...commits.keys()) };
    },
    append(number: number, data: Uint8Array) {
      this.bytes += data.length;
      return db.batch([{ type: "put", key: keyOf(number), value: Uint8Array.from(data) }], {
        ...encodings,
        sync: true,
      });
    },
    rewind() {},
    async erase() {
      const deletes = (await entries()).map(([key]) => ({ type: "del", key }));
      if (deletes.length > 0) await db.batch(deletes, { ...encodings, sync: true });
      this.bytes = 0;
    },
  };
}

export const memoryLocation = (db = new MemoryLevel()) => ({ db, log: logIn(db), name: "memory" });
