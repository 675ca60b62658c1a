import PQueue from "p-queue";
import {
  decodeBlock,
  deliveries,
  isStub,
  Lanes,
  type Row,
  rescuedPeer,
  type Source,
  sameCursor,
  splitAddress,
} from "#core";
import { type Catalog, type Chat, chatKey, type Index } from "./catalog.ts";
import { findRow, findStretch, type Held, heldOf, isOwn, isUnreadable, type Stretch } from "./reading.ts";
import { type Segment, Segmenter } from "./search/segment.ts";
import { SegmentStore } from "./search/segment-store.ts";
import { readArchive } from "./usage/archive.ts";
import { Ledger } from "./usage/ledger.ts";
import { type LogEntry, logEntryOf } from "./usage/log.ts";
import { Rollup } from "./usage/rollup.ts";

/** A long chat is saved, and so survives a stop, after this many segments. */
const segmentsPerSave = 32;
/** Each holds a page and some segments in memory while it is read. */
const chatsAtOnce = 16;

/**
 * Reads chats into the store: each record once, for search and usage together. Work on one address runs in order, and
 * beside that on others, so that a short chat does not wait for a long one. Nothing may overlap a `rebuild`.
 */
export class Intake {
  readonly catalog: Catalog;
  readonly segments: SegmentStore;
  readonly ledger: Ledger;
  readonly #source: Source;
  readonly #pause: () => Promise<void>;
  readonly #addresses = new Lanes();
  readonly #readers = new PQueue({ concurrency: chatsAtOnce });
  readonly #archiveReader = new PQueue({ concurrency: 1 });

  /** `pause` is awaited between small pieces of work. */
  constructor(source: Source, catalog: Catalog, pause: () => Promise<void>) {
    this.catalog = catalog;
    this.segments = new SegmentStore(catalog);
    this.ledger = new Ledger(catalog);
    this.#source = source;
    this.#pause = pause;
  }

  /** Whether there is nothing to read or to drop for a row. */
  isCurrent(row: Row, held: Held | null): boolean {
    const chat = this.catalog.present.get(row.address);
    if (!chat) return held === null || held.end.seq === 0;
    if (chat.end.generation !== row.generation) return false;
    if (!held || !chat.index) return !held && !chat.index;
    // What starts later than it could, on this host, starts after damage.
    return sameCursor(chat.end, held.end) && (isOwn(row.address) || chat.index.afterSeq === held.afterSeq);
  }

  /** Brings the store in line with what is at an address now. `hint` is a row of it that may be out of date. */
  refresh(address: string, hint?: Row): Promise<void> {
    return this.#addresses.run(address, () => this.#readers.add(() => this.#refresh(address, hint)));
  }

  async #refresh(address: string, hint: Row | undefined): Promise<void> {
    await this.#pause();
    const known = this.catalog.present.get(address);
    const trusted = hint && !isOwn(address) && (!known || known.end.generation === hint.generation);
    const row = trusted ? hint : await findRow(this.#source, address);
    if (known && known.end.generation !== row?.generation) await this.#retire(known);
    if (!row) return;
    const readAt = Date.now();
    const held = await heldOf(this.#source, row);
    if (this.isCurrent(row, held)) return;
    const former = this.catalog.chats.get(chatKey(row));
    // A restore has brought it back. What was archived of it can go past what it now has, so it is read again whole.
    if (former?.gone && isOwn(address)) await this.#discard(former);
    const chat = this.catalog.admit(row);
    try {
      if (held) await this.#read(chat, row, held, readAt);
      else await ((await this.#wasRescued(chat)) ? this.#discard(chat) : this.segments.drop(chat));
    } catch (error) {
      // It changed under the reader. Answers say that they saw part of it, and the next one tries again.
      if (!isUnreadable(error)) throw error;
    }
  }

  /** Clears what is derived, and counts the logs again. Chats are then read anew as they are refreshed. */
  async rebuild(): Promise<void> {
    const { catalog } = this;
    await catalog.markBroken(true);
    for (const chat of catalog.chats.values()) {
      chat.buckets = new Rollup();
      await (chat.index ? this.segments.drop(chat) : catalog.save([chat]));
    }
    await catalog.setArchiveEnd(undefined);
    await catalog.clear("segment/");
    await catalog.clear("call/");
    for (const chat of catalog.chats.values()) {
      await this.ledger.replay(chat);
      await this.#pause();
    }
    await catalog.markBroken(false);
  }

  /** Counts the logs that daemons of this journal archived before they deleted the chats. */
  takeArchive(): Promise<void> {
    return this.#archiveReader.add(() => this.#takeArchive());
  }

  async #takeArchive(): Promise<void> {
    const { catalog } = this;
    for await (const { parts, end } of readArchive(this.#source, catalog.archiveEnd)) {
      for (const { chat: about, lastSeq, entries } of parts) {
        await this.#pause();
        await this.#addresses.run(about.address, async () => {
          const chat = catalog.recall(about);
          if (chat.wholeSeq < lastSeq) await this.ledger.record(chat, entries, () => []);
        });
      }
      await catalog.setArchiveEnd(end);
    }
  }

  async #retire(chat: Chat): Promise<void> {
    await this.segments.drop(chat);
    if (await this.#wasDeleted(chat)) await this.catalog.retire(chat);
    else await this.#discard(chat);
  }

  async #discard(chat: Chat): Promise<void> {
    await this.segments.drop(chat);
    await this.ledger.forget(chat);
    await this.catalog.remove(chat);
  }

  /** A chat that was deleted or moved keeps its figures. One that its host lost, or whose peer was removed, does not. */
  async #wasDeleted(chat: Chat): Promise<boolean> {
    const { address, end: cursor } = chat;
    const { peer } = splitAddress(address);
    if (peer === rescuedPeer || !(await this.ledger.hasReports(chat))) return false;
    if (peer !== undefined) {
      const peers = await this.#source.call("peers", {});
      return peers.some(({ name }) => name === peer) && !(await this.#wasRescued(chat));
    }
    for await (const delivery of deliveries(this.#source, { address, cursor, follow: false, newest: false })) {
      return delivery.kind !== "verdict" || delivery.verdict.kind !== "unknown";
    }
    return true;
  }

  /** Whether the history that was last read at a peer's address has since been rescued. */
  async #wasRescued({ address, end, readAt }: Chat): Promise<boolean> {
    const rows = await this.#source.call("list", { prefix: `${rescuedPeer}/` });
    return rows.some(
      ({ rescued, generation }) => rescued?.from === address && generation === end.generation && rescued.at >= readAt,
    );
  }

  async #read(chat: Chat, row: Row, held: Held, readAt: number): Promise<void> {
    const { index, end: known } = chat;
    const extended = index && held.afterSeq <= known.seq && (isOwn(row.address) || held.afterSeq >= index.afterSeq);
    const afterSeq = extended ? Math.max(held.afterSeq, index.open.leadSeq) : held.afterSeq;
    const stretch = await findStretch(this.#source, row.address, { afterSeq, end: held.end }, known, this.#pause);
    // A copy that has jumped ahead cannot show that it goes on from what was read, but a rescue shows that it does not.
    if (!(stretch.continues ?? (isOwn(row.address) || !(await this.#wasRescued(chat))))) {
      await this.#discard(chat);
      return this.#read(this.catalog.admit(row), row, held, readAt);
    }
    chat.readAt = readAt;
    chat.agent = row.agent ?? row.metadata.source ?? null;
    if (extended && stretch.afterSeq === afterSeq) {
      if (held.afterSeq > index.afterSeq) await this.segments.trim(chat, index, held.afterSeq);
      return this.#take(chat, row, stretch, index, known.seq);
    }
    await this.segments.drop(chat);
    const start = stretch.afterSeq;
    const open = { index: 0, afterSeq: start, leadSeq: start };
    return this.#take(chat, row, stretch, { afterSeq: start, firstSegment: 0, open, stubbed: false }, start);
  }

  /** Indexes a stretch, and logs the usage in it after `loggedSeq`. */
  async #take(chat: Chat, row: Row, stretch: Stretch, index: Index, loggedSeq: number): Promise<void> {
    const segmenter = new Segmenter(index.open);
    let segments: Segment[] = [];
    let entries: LogEntry[] = [];
    let { end } = stretch;
    const save = async (): Promise<void> => {
      await this.ledger.record(chat, entries, () => {
        index.open = segmenter.open;
        if (loggedSeq <= chat.wholeSeq) chat.wholeSeq = Math.max(chat.wholeSeq, end.seq);
        chat.firstSeq = Math.min(chat.firstSeq || Number.POSITIVE_INFINITY, loggedSeq + 1);
        chat.end = end;
        chat.index = index;
        return segments.map((segment) => this.segments.put(chat, segment));
      });
      segments = [];
      entries = [];
    };
    for await (const block of stretch.blocks()) {
      await this.#pause();
      const records = decodeBlock(block);
      for (const record of row.rescued ? [] : records) {
        const entry = record.seq > loggedSeq && logEntryOf(record);
        if (entry) entries.push(entry);
      }
      index.stubbed ||= isStub(block);
      end = block.end;
      const segment = segmenter.add(block, records);
      // Never short of what was read before, or a restore between the two would go unseen.
      if (segment && segments.push(segment) >= segmentsPerSave && end.seq >= chat.end.seq) await save();
    }
    const rest = segmenter.rest();
    if (rest) segments.push(rest);
    await save();
  }
}
