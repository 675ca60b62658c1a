import type { Write } from "#store";
import { type Catalog, type Chat, type Index, StoreDamage, segmentKey, segmentsOf } from "../catalog.ts";
import { decodeSegment, encodeSegment, type Segment } from "./segment.ts";

/** Filters kept in memory. Past this they are read from disk for each search. */
const cacheBytes = 128 * 1024 * 1024;
const overheadBytes = 500;
const weigh = ({ triples, grams }: Segment): number => overheadBytes + triples.length + grams.length;

const missing = (): StoreDamage => new StoreDamage("A search filter is missing.");

/** The number of the segment after a chat's last. */
export function segmentsEnd({ end }: Chat, { open }: Index): number {
  return open.index + (end.seq > open.afterSeq ? 1 : 0);
}

interface SegmentPlace {
  readonly chat: Chat;
  readonly index: number;
}

export class SegmentStore {
  readonly #catalog: Catalog;
  readonly #cache = new Map<Chat, Map<number, Segment>>();
  #cachedBytes = 0;
  /** Counts writes, so that what was read before one is not cached after it. */
  #version = 0;
  /** Where deleted filters may still be on disk. */
  readonly #unscrubbed = new Set<string>();

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  /** Undefined for a segment that has been dropped since its place was noted. */
  async read(places: readonly SegmentPlace[]): Promise<(Segment | undefined)[]> {
    const version = this.#version;
    const cached = places.map(({ chat, index }) => this.#cache.get(chat)?.get(index));
    const keys = places.filter((_, i) => !cached[i]).map(({ chat, index }) => segmentKey(chat, index));
    if (keys.length === 0) return cached;
    const values = (await this.#catalog.get(keys)).values();
    return places.map(({ chat, index }, i) => {
      if (cached[i]) return cached[i];
      const { value } = values.next();
      const unchanged = version === this.#version;
      if (value) return unchanged ? this.#keep(chat, decodeSegment(index, value)) : decodeSegment(index, value);
      const expected = chat.index && index >= chat.index.firstSegment && index < segmentsEnd(chat, chat.index);
      if (unchanged && expected) throw missing();
      return undefined;
    });
  }

  /** The write that stores a segment. Save it at once. */
  put(chat: Chat, segment: Segment): Write {
    this.#evict(chat, segment.index);
    return { type: "put", key: segmentKey(chat, segment.index), value: encodeSegment(segment) };
  }

  /** Drops the segments that end at or before `afterSeq`, whose records a copy has let go of. */
  async trim(chat: Chat, index: Index, afterSeq: number): Promise<void> {
    const writes: Write[] = [];
    while (index.firstSegment < index.open.index) {
      const [segment] = await this.read([{ chat, index: index.firstSegment }]);
      if (!segment) throw missing();
      if (segment.endSeq > afterSeq) break;
      writes.push(this.#delete(chat, index.firstSegment++));
    }
    index.afterSeq = afterSeq;
    await this.#catalog.save([chat], writes);
  }

  async drop(chat: Chat): Promise<void> {
    if (!chat.index) return;
    const [first, end] = [chat.index.firstSegment, segmentsEnd(chat, chat.index)];
    chat.index = null;
    const writes = Array.from({ length: end - first }, (_, i) => this.#delete(chat, first + i));
    this.#cache.delete(chat);
    this.#unscrubbed.add(segmentsOf(chat));
    await this.#catalog.save([chat], writes);
  }

  /** A filter holds no text, but it could confirm a guess at some. This takes the dropped ones off the disk. */
  async scrub(): Promise<void> {
    const prefixes = [...this.#unscrubbed];
    this.#unscrubbed.clear();
    await this.#catalog.flush();
    if (prefixes.length > 0) await this.#catalog.store.scrub(prefixes);
  }

  #delete(chat: Chat, index: number): Write {
    this.#evict(chat, index);
    return { type: "del", key: segmentKey(chat, index) };
  }

  /** Searches go through all the filters in turn, so making room for one would push out the next that is wanted. */
  #keep(chat: Chat, segment: Segment): Segment {
    const kept = this.#cache.get(chat) ?? new Map<number, Segment>();
    if (kept.has(segment.index) || this.#cachedBytes + weigh(segment) > cacheBytes) return segment;
    this.#cache.set(chat, kept.set(segment.index, segment));
    this.#cachedBytes += weigh(segment);
    return segment;
  }

  #evict(chat: Chat, index: number): void {
    this.#version++;
    const segment = this.#cache.get(chat)?.get(index);
    if (segment) this.#cachedBytes -= weigh(segment);
    this.#cache.get(chat)?.delete(index);
  }
}
