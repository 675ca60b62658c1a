import {
  type CallInput,
  costOf,
  type Gap,
  type ModelCall,
  type Row,
  type UsageReport,
  type UsageTotals,
  type UsageTurn,
  workspaceOf,
} from "#core";
import type { Chat } from "../catalog.ts";
import { gapsOf, type Sight } from "../sight.ts";
import { type Calendar, calendarOf, dayRange, formatDay } from "./days.ts";
import { type Ledger, reachBit, tallyOf } from "./ledger.ts";
import { type LogEntry, tokenCount } from "./log.ts";
import { loadPricer } from "./prices.ts";
import { addTally, emptyTally, type Tally } from "./rollup.ts";

function totalsOf(tally: Tally): UsageTotals {
  const { input, output, cacheRead, cacheWrite, nanos, unpriced: unpricedTokens } = tally;
  const totalTokens = tokenCount(tally);
  const totalCost = costOf(nanos, totalTokens, unpricedTokens);
  return { input, output, cacheRead, cacheWrite, totalTokens, totalCost, unpricedTokens };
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
  lines<T extends object>(label: (key: K) => T, limit?: number): (T & UsageTotals)[] {
    const parts: { key: K; tally: Tally }[] = [];
    this.forEach((tally, key) => void parts.push({ key, tally }));
    return parts
      .sort((a, b) => b.tally.nanos - a.tally.nanos || tokenCount(b.tally) - tokenCount(a.tally))
      .slice(0, limit)
      .map(({ key, tally }) => Object.assign(label(key), totalsOf(tally)));
  }
}

/** The days that a report covers, in its zone. Making one checks the input. */
export class Period {
  readonly calendar: Calendar;
  readonly has: (day: number) => boolean;

  constructor({ since, until, tz }: CallInput<"usage">) {
    this.calendar = calendarOf(tz);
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
  if (gone.length === 0) return accounts;
  const byGeneration = new Map(accounts.map((account) => [account.generation, account]));
  for (const chat of gone.toSorted((a, b) => b.readAt - a.readAt)) {
    const { generation } = chat.end;
    const { chats } = entryOf(byGeneration, generation, () => {
      const account = { address: chat.address, generation, row: undefined, chats: [] };
      accounts.push(account);
      return account;
    });
    // It may have gone since it was listed.
    if (!chats.includes(chat)) chats.push(chat);
  }
  return accounts;
}

/** What a report is made of. */
class Sums {
  readonly daily = new Map<number, Breakdown<string | null>>();
  readonly providers = new Map<string | null, Breakdown<string | null>>();
  readonly agents = new Breakdown<string | null>();
  readonly workspaces = new Breakdown<string | null>();
  readonly sessions = new Breakdown<Account>();
  updatedAt: number | null = null;

  add(account: Account, bit: number, { calendar, has }: Period): void {
    for (const chat of account.chats) {
      for (const sum of chat.buckets.days(calendar)) {
        if (!(sum.reaches & bit) || !has(sum.day)) continue;
        entryOf(this.daily, sum.day, newBreakdown).add(sum.model, sum.tally);
        entryOf(this.providers, sum.provider, newBreakdown).add(sum.model, sum.tally);
        this.sessions.add(account, sum.tally);
        this.updatedAt = Math.max(this.updatedAt ?? 0, sum.lastAt);
      }
    }
    const tally = this.sessions.get(account);
    if (!tally) return;
    this.agents.add(account.chats[0]?.agent ?? null, tally);
    this.workspaces.add(workspaceOf(account.address) ?? null, tally);
  }
}

const newBreakdown = (): Breakdown<string | null> => new Breakdown();

export function summarize(accounts: readonly Account[], input: CallInput<"usage">, period: Period): UsageReport {
  const sums = new Sums();
  const bit = reachBit(input);
  for (const account of accounts) sums.add(account, bit, period);
  const { daily, providers, agents, workspaces, sessions, updatedAt } = sums;
  const models = new Breakdown(
    [...providers].flatMap(([provider, byModel]) => [...byModel].map(([model, tally]) => [{ model, provider }, tally])),
  );
  return {
    totals: totalsOf(agents.sum()),
    daily: [...daily]
      .sort((a, b) => a[0] - b[0])
      .map(([day, each]) => ({
        date: formatDay(day),
        ...totalsOf(each.sum()),
        models: each.lines((model) => ({ model })),
      })),
    models: models.lines(({ model, provider }) => ({ model, provider })),
    agents: agents.lines((agent) => ({ agent })),
    workspaces: workspaces.lines((workspace) => ({ workspace })),
    sessions: sessions.lines(
      ({ address, generation, row }) => ({ address, generation, title: row?.title ?? null, deleted: !row }),
      input.maxSessions,
    ),
    providers: [...providers.keys()].filter((provider) => provider !== null).sort(),
    timeZone: period.calendar.name,
    updatedAt,
    gaps: accounts.flatMap(gapsIn),
  };
}

function gapsIn({ row, chats }: Account): Gap[] {
  if (!row) return [];
  // What a moved session had at its old address makes up for what its copy lacks.
  let [firstSeq, lastSeq, wholeSeq] = [0, 0, 0];
  const read = chats.filter((chat) => chat.firstSeq > 0);
  for (const chat of read) {
    firstSeq = Math.min(firstSeq || chat.firstSeq, chat.firstSeq);
    lastSeq = Math.max(lastSeq, chat.end.seq);
    wholeSeq = Math.max(wholeSeq, chat.wholeSeq);
  }
  const joined = read.length > 1 && (read[0]?.firstSeq ?? 0) <= wholeSeq + 1;
  return gapsOf(row, firstSeq, lastSeq, wholeSeq < lastSeq && !joined);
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
