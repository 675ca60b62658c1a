// Counts each model call once, however many chats hold it.
//
// A call counts for the chat with its largest report, and among equals for the one that had it first. Which chats
// compete depends on the reach of the question, so that is settled here for each of the three reaches there are.

import PQueue from "p-queue";
import { type Reach, type Tokens, workspaceOf } from "#core";
import { numberKey, putJson, type Write } from "#store";
import { type Catalog, type Chat, decode, StoreDamage } from "../catalog.ts";
import { isOwn } from "../reading.ts";
import { type LogEntry, largestFirst, type Report, settle, tokenCount } from "./log.ts";
import { loadPricer, type Price } from "./prices.ts";
import type { Tally } from "./rollup.ts";

const reaches = { all: 1, own: 2, workspace: 4 } as const;

export function reachBit({ workspace, peers = true }: Reach): number {
  return workspace !== undefined ? reaches.workspace : peers ? reaches.all : reaches.own;
}

/** One chat's largest report of a call. */
interface Holding extends Price, Pick<Report, "at" | "model" | "tokens" | "cost"> {
  readonly chat: string;
}

export function tallyOf(tokens: Tokens, { nanos }: Price): Tally {
  return { nanos: nanos ?? 0, unpriced: nanos === null ? tokenCount(tokens) : 0, ...tokens };
}

const logOf = ({ key }: Chat): string => `log/${key}/`;
const callKey = ({ callId }: Report): string => `call/${callId}`;
const reportsIn = (entries: readonly LogEntry[]): Report[] => settle(entries).filter((each) => each.kind === "report");

export class Ledger {
  readonly #catalog: Catalog;
  /** Chats that are read side by side may hold the same call, so its holdings are revised by one at a time. */
  readonly #revisions = new PQueue({ concurrency: 1 });

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  /**
   * Logs and counts entries; again, they change nothing. `advance` is called to change the chat to match, and gives
   * writes that are saved together with these.
   */
  async record(chat: Chat, entries: readonly LogEntry[], advance: () => Write[]): Promise<void> {
    const [first, last] = [entries[0], entries.at(-1)];
    const log = first && last ? [putJson(`${logOf(chat)}${numberKey(first.seq)}-${last.seq}`, entries)] : [];
    await this.#count(chat, reportsIn(entries), () => [...log, ...advance()]);
  }

  /** Counts a chat's log again, once every rollup has been cleared. */
  async replay(chat: Chat): Promise<void> {
    for await (const [key, value] of this.#catalog.scan(logOf(chat))) {
      if (value === "damaged") {
        chat.wholeSeq = 0;
        await this.#catalog.save([chat], [{ type: "del", key }]);
      } else {
        await this.#count(chat, reportsIn(decode(value)), () => []);
      }
    }
  }

  /** Takes a chat's figures out, as if it had never been read. Calls that other chats hold pass to them. */
  async forget(chat: Chat): Promise<void> {
    for await (const [key, entries] of this.#logs(chat)) {
      const reports = reportsIn(entries);
      const unlog = (): Write[] => [{ type: "del", key }];
      await this.#revisions.add(() => this.#revise(chat, reports, () => undefined, unlog));
    }
  }

  async hasReports(chat: Chat): Promise<boolean> {
    for await (const [, entries] of this.#logs(chat)) if (entries.some(({ kind }) => kind === "report")) return true;
    return false;
  }

  /** The turns and calls of one session, which may have been at several addresses. */
  async log(chats: readonly Chat[]): Promise<LogEntry[]> {
    const parts: LogEntry[][] = [];
    for (const chat of chats) for await (const [, entries] of this.#logs(chat)) parts.push(entries);
    return settle(parts.flat().sort((a, b) => a.seq - b.seq));
  }

  /** The key of the chat that each call counts for. */
  async owners(reports: readonly Report[], competes: (chat: Chat) => boolean): Promise<(string | undefined)[]> {
    return (await this.#holdings(reports)).map(
      (holdings) => this.#ranked(holdings).find(({ chat }) => competes(chat))?.chat.key,
    );
  }

  async *#logs(chat: Chat): AsyncGenerator<[key: string, entries: LogEntry[]]> {
    for await (const [key, value] of this.#catalog.scan(logOf(chat))) {
      if (value === "damaged") throw new StoreDamage("A usage log fails its checksum.");
      yield [key, decode(value)];
    }
  }

  async #holdings(reports: readonly Report[]): Promise<Holding[][]> {
    return (await this.#catalog.get(reports.map(callKey))).map((value) => (value ? decode(value) : []));
  }

  async #count(chat: Chat, reports: readonly Report[], more: () => Write[]): Promise<void> {
    if (reports.length === 0) return this.#catalog.save([chat], more());
    const price = await loadPricer();
    const larger = (report: Report, old: Holding | undefined): Holding => {
      if (old && largestFirst(report, old) >= 0) return old;
      const { model, tokens, cost } = report;
      const at = old?.at ?? report.at;
      return { chat: chat.key, at, model, tokens, cost, ...price({ ...report, at }) };
    };
    await this.#revisions.add(() => this.#revise(chat, reports, larger, more));
  }

  async #revise(
    chat: Chat,
    reports: readonly Report[],
    revised: (report: Report, old: Holding | undefined) => Holding | undefined,
    more: () => Write[],
  ): Promise<void> {
    const found = await this.#holdings(reports);
    const changed = new Set([chat]);
    const writes: Write[] = [];
    for (const [i, report] of reports.entries()) {
      const before = found[i] ?? [];
      const old = before.find((holding) => holding.chat === chat.key);
      const own = revised(report, old);
      if (own === old) continue;
      const after = [...before.filter((holding) => holding !== old), ...(own ? [own] : [])];
      this.#post(before, -1, changed);
      this.#post(after, 1, changed);
      writes.push(after.length > 0 ? putJson(callKey(report), after) : { type: "del", key: callKey(report) });
    }
    await this.#catalog.save(changed, [...writes, ...more()]);
  }

  /** Adds a call to the rollups of the chats that it counts for, or takes it out of them. */
  #post(holdings: readonly Holding[], sign: 1 | -1, changed: Set<Chat>): void {
    const taken = new Set<string>();
    const takes = (contest: string): boolean => !taken.has(contest) && Boolean(taken.add(contest));
    for (const { holding, chat } of this.#ranked(holdings)) {
      let bits: number = takes("all") ? reaches.all : 0;
      if (isOwn(chat.address)) {
        const workspace = workspaceOf(chat.address);
        if (takes("own")) bits |= reaches.own;
        if (workspace !== undefined && takes(`in ${workspace}`)) bits |= reaches.workspace;
      }
      if (bits === 0) continue;
      const { at, model, provider } = holding;
      chat.buckets.post({ reaches: bits, model, provider }, at, tallyOf(holding.tokens, holding), sign);
      changed.add(chat);
    }
  }

  /** The order depends on nothing that changes, nor on the order in which the chats were read. */
  #ranked(holdings: readonly Holding[]): { holding: Holding; chat: Chat }[] {
    return holdings
      .map((holding) => {
        const chat = this.#catalog.chats.get(holding.chat);
        if (!chat) throw new StoreDamage("A model call is held by a chat that the store lacks.");
        return { holding, chat };
      })
      .sort(
        (a, b) =>
          largestFirst(a.holding, b.holding) ||
          a.holding.at - b.holding.at ||
          a.chat.createdAt - b.chat.createdAt ||
          Number(isOwn(b.chat.address)) - Number(isOwn(a.chat.address)) ||
          (`${a.chat.address} ${a.chat.key}` < `${b.chat.address} ${b.chat.key}` ? -1 : 1),
      );
  }
}
