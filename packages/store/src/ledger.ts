import * as v from "valibot";
import { AfterseqError, checksum } from "#core";
import { checksumOf, type Stored } from "./envelope.ts";
import type { KeyValue } from "./key-value.ts";
import { putJson, readJson, under } from "./keys.ts";
import type { Write } from "./level-store.ts";
import { sides, twinKeys, twinWrites } from "./twins.ts";

const rootKey = "root";
const entryPrefix = "entry/";
const bucketCount = 64;

/** What a store is. `kind` and `format` keep their place in every version, so that a mismatch can be named. */
const Identity = v.object({ kind: v.string(), format: v.number() });
export type Identity = v.InferOutput<typeof Identity>;

const Root = v.object({ ...Identity.entries, version: v.number(), sums: v.array(v.number()), header: v.unknown() });
type Root = v.InferOutput<typeof Root>;

export interface LedgerContents {
  ledger: Ledger;
  /** What the last write gave as its header. Undefined for a new store, and if both twins of the root are lost. */
  header: unknown;
  entries: Map<string, Uint8Array>;
  /** False if both twins are damaged somewhere, so that entries may be missing. */
  proven: boolean;
  /** The entries that may then be out of date, or deleted. */
  doubted: Set<string>;
}

type Bucket = Map<string, Uint8Array>;

const bucketOf = (key: string): number => checksum(key) % bucketCount;
const newBuckets = (): Bucket[] => Array.from({ length: bucketCount }, () => new Map());

/**
 * A set of entries that is read whole, and known to be exactly as it was last written.
 *
 * A checksum on each value cannot tell that one is missing, is an older version, or was deleted. So the root holds the
 * sum of the entries' checksums, by bucket. Entries and root are kept twice, and a twin that fails its sum is mended
 * from the other.
 */
export class Ledger {
  readonly #kv: KeyValue;
  readonly #identity: Identity;
  readonly #checksums = new Map<string, number>();
  #sums = new Array<number>(bucketCount).fill(0);
  #version = 0;
  /** They go with the next write. */
  #mends: Write[] = [];
  #rootIsSound = false;

  private constructor(kv: KeyValue, identity: Identity) {
    this.#kv = kv;
    this.#identity = identity;
  }

  /** The second twin is read only if the first fails, or with `thorough`. */
  static async load(kv: KeyValue, identity: Identity, thorough = false): Promise<LedgerContents> {
    const contents = await Ledger.#read(kv, identity, thorough);
    if (contents.proven && contents.header !== undefined) return contents;
    // One bad index in a table can hide both twins, and a repair brings them back.
    return (await kv.inspect()) ? Ledger.#read(kv, identity, true) : contents;
  }

  static async #read(kv: KeyValue, identity: Identity, thorough: boolean): Promise<LedgerContents> {
    const roots = (await kv.get(twinKeys(rootKey))).map((value) => rootOf(kv, identity, value));
    const [root] = roots.filter((each) => each !== undefined).sort((a, b) => b.version - a.version);
    const ledger = new Ledger(kv, identity);
    const contents: LedgerContents = {
      ledger,
      header: root?.header,
      entries: new Map(),
      proven: true,
      doubted: new Set(),
    };
    if (!root && (await isNew(kv, identity))) return contents;

    const first = await readSide(kv, sides[0]);
    const passes = (bucket: Bucket, index: number): boolean => sumOf(bucket) === root?.sums[index];
    const enough = !thorough && first.damaged.length === 0 && first.buckets.every(passes);
    const second = enough ? undefined : await readSide(kv, sides[1]);
    first.buckets.forEach((one, index) => {
      const other = second?.buckets[index] ?? one;
      const both = second ? new Map([...other, ...one]) : one;
      const found = second ? [one, other, both, new Map([...one, ...other])].find((b) => passes(b, index)) : one;
      contents.proven &&= found !== undefined;
      for (const [key, value] of found ?? both) {
        contents.entries.set(key, value);
        ledger.#checksums.set(key, checksumOf(key, value));
        if (!found) contents.doubted.add(key);
      }
    });
    for (const [key, sum] of ledger.#checksums) add(ledger.#sums, key, sum);
    ledger.#version = root?.version ?? 0;
    ledger.#rootIsSound = contents.proven && roots.every((each) => each?.version === root?.version);
    if (second) ledger.#mends = [first, second].flatMap((side) => mendsFor(side, contents.entries));
    return contents;
  }

  /** Whether a write is due even if nothing has changed. */
  get needsWrite(): boolean {
    return !this.#rootIsSound || this.#mends.length > 0;
  }

  /** Sets entries, or with null deletes them, in one batch with `others`. After a failure, repeat it or load again. */
  async write(
    header: unknown,
    changes: ReadonlyMap<string, Uint8Array | null>,
    others: readonly Write[],
  ): Promise<void> {
    const sums = [...this.#sums];
    const writes = [...this.#mends, ...others];
    const checksums = new Map<string, number | undefined>();
    for (const [name, value] of changes) {
      const sum = value ? checksumOf(name, value) : undefined;
      checksums.set(name, sum);
      add(sums, name, (sum ?? 0) - (this.#checksums.get(name) ?? 0));
      const key = entryPrefix + name;
      writes.push(...twinWrites(value ? { type: "put", key, value } : { type: "del", key }));
    }
    const root: Root = { ...this.#identity, version: ++this.#version, sums, header };
    await this.#kv.write([...writes, ...twinWrites(putJson(rootKey, root))]);
    this.#sums = sums;
    this.#mends = [];
    this.#rootIsSound = true;
    for (const [name, sum] of checksums) {
      if (sum === undefined) this.#checksums.delete(name);
      else this.#checksums.set(name, sum);
    }
  }

  /** Where its entries are, for `KeyValue.scrub`. */
  static readonly prefixes: readonly string[] = twinKeys(entryPrefix);
}

function add(sums: number[], key: string, amount: number): void {
  const index = bucketOf(key);
  sums[index] = ((sums[index] ?? 0) + amount) >>> 0;
}

function sumOf(bucket: Bucket): number {
  let sum = 0;
  for (const [key, value] of bucket) sum = (sum + checksumOf(key, value)) >>> 0;
  return sum;
}

function rootOf(kv: KeyValue, wanted: Identity, value: Stored | undefined): Root | undefined {
  if (!(value instanceof Uint8Array)) return undefined;
  const { kind, format } = readJson(Identity, value);
  if (kind !== wanted.kind) throw notOurs(kv, wanted);
  if (format === wanted.format) return readJson(Root, value);
  throw new AfterseqError(
    "incompatible",
    `The ${kind} at ${kv.name} has format ${format}. Upgrade afterseq to open it.`,
  );
}

/** Tells an empty store, and one of ours that has lost its root, from another program's. */
async function isNew(kv: KeyValue, identity: Identity): Promise<boolean> {
  let empty = true;
  for await (const [, value] of kv.scan({ limit: 1000 })) {
    if (value !== "damaged") return false;
    empty = false;
  }
  if (!empty) throw notOurs(kv, identity);
  return true;
}

function notOurs(kv: KeyValue, { kind }: Identity): AfterseqError {
  return new AfterseqError("incompatible", `${kv.name} holds something other than a ${kind}. Choose another folder.`);
}

interface Side {
  prefix: string;
  buckets: Bucket[];
  damaged: string[];
}

async function readSide(kv: KeyValue, mark: string): Promise<Side> {
  const side: Side = { prefix: mark + entryPrefix, buckets: newBuckets(), damaged: [] };
  for await (const [stored, value] of kv.scan(under(side.prefix))) {
    const key = stored.slice(side.prefix.length);
    if (value === "damaged") side.damaged.push(key);
    else side.buckets[bucketOf(key)]?.set(key, value);
  }
  return side;
}

function mendsFor({ prefix, buckets, damaged }: Side, entries: Bucket): Write[] {
  const writes: Write[] = [];
  for (const key of [...damaged, ...buckets.flatMap((bucket) => [...bucket.keys()])]) {
    if (!entries.has(key)) writes.push({ type: "del", key: prefix + key });
  }
  for (const [key, value] of entries) {
    const held = buckets[bucketOf(key)]?.get(key);
    if (!held || checksumOf(key, held) !== checksumOf(key, value))
      writes.push({ type: "put", key: prefix + key, value });
  }
  return writes;
}
