import type { Tokens } from "#core";
import { type Calendar, slotMs } from "./days.ts";

export interface Tally extends Tokens {
  nanos: number;
  unpriced: number;
}

export const emptyTally = (): Tally => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, nanos: 0, unpriced: 0 });

export function addTally(sum: Tally, part: Tally, sign = 1): void {
  sum.input += sign * part.input;
  sum.output += sign * part.output;
  sum.cacheRead += sign * part.cacheRead;
  sum.cacheWrite += sign * part.cacheWrite;
  sum.nanos += sign * part.nanos;
  sum.unpriced += sign * part.unpriced;
}

/** What calls have in common when they are summed together, besides their time. */
interface Kind {
  /** The reaches in which they count, as bits. */
  readonly reaches: number;
  readonly model: string | null;
  readonly provider: string | null;
}

const keyOf = (period: number, { reaches, provider, model }: Kind): string =>
  `${period} ${reaches} ${provider ?? ""}\n${model ?? ""}`;

/** The calls of one kind in one quarter of an hour. */
export interface Bucket extends Kind, Tally {
  calls: number;
  lastAt: number;
}

interface DaySum extends Kind {
  readonly day: number;
  readonly tally: Tally;
  lastAt: number;
}

/** The sums of the calls that count for one chat. */
export class Rollup {
  readonly #buckets: Map<string, Bucket>;
  /** In the zone that was last asked about, until a call is posted. So a report adds up anew only the chats that grew. */
  #days: { calendar: Calendar; sums: DaySum[] } | undefined;

  constructor(buckets: [string, Bucket][] = []) {
    this.#buckets = new Map(buckets);
  }

  /** Adds a call, or takes it out. */
  post(kind: Kind, at: number, tally: Tally, sign: 1 | -1): void {
    const key = keyOf(Math.floor(at / slotMs), kind);
    const bucket = this.#buckets.get(key) ?? { calls: 0, lastAt: at, ...kind, ...emptyTally() };
    addTally(bucket, tally, sign);
    bucket.calls += sign;
    bucket.lastAt = Math.max(bucket.lastAt, at);
    if (bucket.calls > 0) this.#buckets.set(key, bucket);
    else this.#buckets.delete(key);
    this.#days = undefined;
  }

  days(calendar: Calendar): readonly DaySum[] {
    if (this.#days?.calendar !== calendar) this.#days = { calendar, sums: this.#sumDays(calendar) };
    return this.#days.sums;
  }

  toJSON(): [string, Bucket][] {
    return [...this.#buckets];
  }

  #sumDays(calendar: Calendar): DaySum[] {
    const sums = new Map<string, DaySum>();
    for (const bucket of this.#buckets.values()) {
      const { reaches, model, provider, lastAt } = bucket;
      const day = calendar.dayOf(lastAt);
      const key = keyOf(day, bucket);
      const sum = sums.get(key) ?? { day, reaches, model, provider, lastAt, tally: emptyTally() };
      addTally(sum.tally, bucket);
      sum.lastAt = Math.max(sum.lastAt, lastAt);
      sums.set(key, sum);
    }
    return [...sums.values()];
  }
}
