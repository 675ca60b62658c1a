import {
  type CallInput,
  type ModelCall,
  type Row,
  sumUsage,
  type UsageReport,
  type UsageTotals,
  type UsageTurn,
  workspaceOf,
} from "#core";
import type { Chat } from "../catalog.ts";
import { gapsOf, type Sight } from "../sight.ts";
import { Calendar, dayRange, formatDay } from "./days.ts";
import { addTally, emptyTally, type Ledger, reachBit, type Tally, tallyOf } from "./ledger.ts";
import { type LogEntry, tokenCount } from "./log.ts";
import { loadPricer } from "./prices.ts";

function totalsOf(tally: Tally): UsageTotals {
  const { input, output, cacheRead, cacheWrite, nanos, unpriced: unpricedTokens } = tally;
  const totalTokens = tokenCount(tally);
  return sumUsage([{ input, output, cacheRead, cacheWrite, totalTokens, totalCost: nanos / 1e9, unpricedTokens }]);
}

function entryOf<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}

/** Sums, each under a name. */
class Breakdown<K> extends Map<K, Tally> {
  add(key: K, part: Tally): void {
    addTally(entryOf(this, key, emptyTally), part);
  }

  sum(): Tally {
    const sum = emptyTally();
    for (const part of this.values()) addTally(sum, part);
    return sum;
  }

  /** The most costly first. */
  lines<T extends object>(label: (key: K) => T): (T & UsageTotals)[] {
    return [...this]
      .sort(([, a], [, b]) => b.nanos - a.nanos || tokenCount(b) - tokenCount(a))
      .map(([key, tally]) => Object.assign(label(key), totalsOf(tally)));
  }
}

/** The days that a report covers, in its zone. Making one checks the input. */
export class Period {
  readonly calendar: Calendar;
  readonly has: (day: number) => boolean;

  constructor({ since, until, tz }: CallInput<"usage">) {
    this.calendar = new Calendar(tz);
    this.has = dayRange(since, until);
  }
}

/** A session with the chats whose figures are its own: itself, and what it was at an address that it moved from. */
interface Account {
  readonly address: string;
  readonly generation: string;
  /** Undefined once it is deleted. */
  readonly row: Row | undefined;
  readonly chats: Chat[];
}

export function accountsOf(sights: readonly Sight[], gone: readonly Chat[]): Account[] {
  const accounts: Account[] = sights.map(({ row, chat }) => ({
    address: row.address,
    generation: row.generation,
    row,
    chats: chat ? [chat] : [],
  }));
  const byGeneration = new Map(accounts.map((account) => [account.generation, account]));
  for (const chat of gone.toSorted((a, b) => b.readAt - a.readAt)) {
    const { generation } = chat.end;
    entryOf(byGeneration, generation, () => {
      const account = { address: chat.address, generation, row: undefined, chats: [] };
      accounts.push(account);
      return account;
    }).chats.push(chat);
  }
  return accounts;
}

export function summarize(accounts: readonly Account[], input: CallInput<"usage">, period: Period): UsageReport {
  const bit = reachBit(input);
  const daily = new Map<number, Breakdown<string | null>>();
  const providers = new Map<string | null, Breakdown<string | null>>();
  const sessions = new Breakdown<Account>();
  const newBreakdown = (): Breakdown<string | null> => new Breakdown();
  let updatedAt: number | null = null;
  for (const account of accounts) {
    for (const chat of account.chats) {
      for (const bucket of chat.buckets.values()) {
        const day = period.calendar.dayOf(bucket.lastAt);
        if (!(bucket.reaches & bit) || !period.has(day)) continue;
        entryOf(daily, day, newBreakdown).add(bucket.model, bucket);
        entryOf(providers, bucket.provider, newBreakdown).add(bucket.model, bucket);
        sessions.add(account, bucket);
        updatedAt = Math.max(updatedAt ?? 0, bucket.lastAt);
      }
    }
  }
  const [agents, workspaces] = [newBreakdown(), newBreakdown()];
  for (const [{ address, chats }, tally] of sessions) {
    agents.add(chats[0]?.agent ?? null, tally);
    workspaces.add(workspaceOf(address) ?? null, tally);
  }
  const models = new Breakdown(
    [...providers].flatMap(([provider, byModel]) => [...byModel].map(([model, tally]) => [{ model, provider }, tally])),
  );
  return {
    totals: totalsOf(sessions.sum()),
    daily: [...daily]
      .sort(([a], [b]) => a - b)
      .map(([day, each]) => ({
        date: formatDay(day),
        ...totalsOf(each.sum()),
        models: each.lines((model) => ({ model })),
      })),
    models: models.lines(({ model, provider }) => ({ model, provider })),
    agents: agents.lines((agent) => ({ agent })),
    workspaces: workspaces.lines((workspace) => ({ workspace })),
    sessions: sessions.lines(({ address, generation, row }) => ({
      address,
      generation,
      title: row?.title ?? null,
      deleted: row === undefined,
    })),
    providers: [...providers.keys()].filter((provider) => provider !== null).sort(),
    timeZone: period.calendar.name,
    updatedAt,
    gaps: accounts.flatMap(({ row, chats }) => {
      if (!row) return [];
      // What a moved session had at its old address makes up for what its copy lacks.
      const wholeSeq = Math.max(0, ...chats.map((chat) => chat.wholeSeq));
      const read = chats.filter(({ firstSeq }) => firstSeq > 0);
      if (read.length === 0) return gapsOf(row, 0, 0, false);
      const firstSeq = Math.min(...read.map((chat) => chat.firstSeq));
      const lastSeq = Math.max(...read.map(({ end }) => end.seq));
      const joined = read.length > 1 && (read[0]?.firstSeq ?? 0) <= wholeSeq + 1;
      return gapsOf(row, firstSeq, lastSeq, wholeSeq < lastSeq && !joined);
    }),
  };
}

/** One session's turns, with the calls that count for it, and the sum of those that count for another. */
export async function turnsOf(
  ledger: Ledger,
  { chats }: Account,
  period: Period,
  competes: (chat: Chat) => boolean,
): Promise<{ turns: UsageTurn[]; shared: UsageTotals }> {
  const covered = ({ at }: LogEntry): boolean => period.has(period.calendar.dayOf(at));
  const log = await ledger.log(chats);
  const reports = log.filter((entry) => entry.kind === "report");
  const owners = (await ledger.owners(reports, competes)).values();
  const price = await loadPricer();
  const shared = emptyTally();
  const turns: (Pick<UsageTurn, "promptId" | "seq" | "at"> & { tally: Tally; listed: boolean })[] = [];
  for (const entry of log) {
    const { seq, at } = entry;
    if (entry.kind === "turn" || turns.length === 0) {
      const promptId = entry.kind === "turn" ? entry.promptId : null;
      turns.push({ promptId, seq, at, tally: emptyTally(), listed: covered(entry) });
    }
    const turn = turns.at(-1);
    if (entry.kind === "turn" || !turn) continue;
    const owner = owners.next().value;
    if (!covered(entry)) continue;
    turn.listed = true;
    addTally(chats.some(({ key }) => key === owner) ? turn.tally : shared, tallyOf(entry.tokens, price(entry)));
  }
  const running = emptyTally();
  return {
    turns: turns
      .filter(({ listed }) => listed)
      .map(({ promptId, seq, at, tally }) => {
        addTally(running, tally);
        return { promptId, seq, at, ...totalsOf(tally), running: totalsOf(running) };
      }),
    shared: totalsOf(shared),
  };
}

export async function callsOf(log: readonly LogEntry[], afterSeq: number): Promise<ModelCall[]> {
  const price = await loadPricer();
  let promptId: string | null = null;
  return log.flatMap((entry) => {
    if (entry.kind === "turn") promptId = entry.promptId;
    if (entry.kind === "turn" || entry.seq <= afterSeq) return [];
    const { seq, at, subagent, model, tokens } = entry;
    const priced = price(entry);
    return [{ seq, at, promptId, subagent, model, provider: priced.provider, ...totalsOf(tallyOf(tokens, priced)) }];
  });
}
