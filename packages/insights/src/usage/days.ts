import { AfterseqError } from "#core";

/** Rollups are kept by the quarter of an hour, since every zone's days begin on one. */
export const slotMs = 15 * 60_000;
const dayMs = 24 * 60 * 60_000;
const maxTime = 8.64e15;

/** `+05:30`, `-0800`, `GMT+2` or `UTC`, in milliseconds. */
function parseOffset(text: string): number | undefined {
  const [all, sign, hours = 0, minutes = 0] =
    /^(?:UTC|GMT)?(?:([+-])(\d\d?)(?::?(\d\d))?(?::\d\d)?)?$/i.exec(text) ?? [];
  if (!all || Number(hours) > 14 || Number(minutes) > 59) return undefined;
  return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

/** Tells the day that a time falls on in one zone. Days count from 1970-01-01. */
export class Calendar {
  readonly name: string;
  readonly #offsetAt: (time: number) => number;
  /** By UTC day. Null for one on which the clocks change. */
  readonly #dayOffsets = new Map<number, number | null>();

  constructor(zone: string) {
    const fixed = parseOffset(zone);
    this.name = zone;
    if (fixed !== undefined && fixed % slotMs === 0) {
      this.#offsetAt = () => fixed;
      return;
    }
    let format: Intl.DateTimeFormat;
    try {
      if (/^[+-]/.test(zone)) throw new RangeError("An offset must be in whole quarters of an hour.");
      format = new Intl.DateTimeFormat("en-US", { timeZone: zone, timeZoneName: "longOffset" });
    } catch (cause) {
      const advice = "Give a name such as Europe/Berlin, or an offset such as +05:30.";
      throw new AfterseqError("invalid", `${JSON.stringify(zone)} is not a time zone. ${advice}`, { cause });
    }
    this.#offsetAt = (time) => parseOffset(format.format(Math.min(time, maxTime)).replace(/.*GMT/, "GMT")) ?? 0;
  }

  dayOf(time: number): number {
    // Asking Intl is slow, and only the days on which the clocks change need more than one answer.
    const utcDay = Math.floor(time / dayMs);
    let offset = this.#dayOffsets.get(utcDay);
    if (offset === undefined) {
      const first = this.#offsetAt(utcDay * dayMs);
      offset = first === this.#offsetAt((utcDay + 1) * dayMs) ? first : null;
      this.#dayOffsets.set(utcDay, offset);
    }
    return Math.floor((time + (offset ?? this.#offsetAt(time))) / dayMs);
  }
}

let lastCalendar: Calendar | undefined;

/** A host is mostly asked about one zone, whose offsets are slow to learn. */
export function calendarOf(zone = "UTC"): Calendar {
  if (lastCalendar?.name !== zone) lastCalendar = new Calendar(zone);
  return lastCalendar;
}

export function formatDay(day: number): string {
  return new Date(Math.min(day * dayMs, maxTime)).toISOString().replace(/T.*/, "");
}

function parseDay(text: string): number {
  const day = Date.parse(`${text}T00:00:00Z`) / dayMs;
  if (Number.isNaN(day) || formatDay(day) !== text) throw new AfterseqError("invalid", `There is no day ${text}.`);
  return day;
}

/** Whether a day is between two, both included. */
export function dayRange(since: string | undefined, until: string | undefined): (day: number) => boolean {
  const first = since === undefined ? Number.NEGATIVE_INFINITY : parseDay(since);
  const last = until === undefined ? Number.POSITIVE_INFINITY : parseDay(until);
  if (first > last) throw new AfterseqError("invalid", `The range ends (${until}) before it begins (${since}).`);
  return (day) => day >= first && day <= last;
}
