import {
  describeMissing,
  formatCursor,
  type Host,
  hasCode,
  type ReadOptions,
  type Session,
  type SessionRecord,
  stubType,
} from "#core";
import { DaemonLost } from "../home/connection.ts";
import { formatTime } from "../terminal/time.ts";

/** Reads a chat to its end: from its host, or with that out of reach, from the copy. Says what that left out. */
export class History {
  readonly #host: Host;
  readonly #session: Session;
  /** Records before the copy's start. */
  #skipped = 0;
  /** The last seq that the copy had, if the read ended there. */
  #copyEnd: number | undefined;
  readonly #stubs: number[] = [];

  constructor(host: Host, session: Session) {
    this.#host = host;
    this.#session = session;
  }

  /** Without a place to start, from the oldest record that can be had. */
  async *read(start: Pick<ReadOptions, "after" | "afterSeq"> = {}): AsyncGenerator<SessionRecord[]> {
    const { address, generation, row } = this.#session;
    let place = start;
    let mayJump = start.after === undefined && start.afterSeq === undefined;
    for (let failures = 0; ; ) {
      try {
        for await (const { records, cursor } of this.#session.read(place)) {
          [place, mayJump, failures] = [{ after: cursor }, false, 0];
          for (const { seq, event } of records) if (event.type === stubType) this.#stubs.push(seq);
          yield records;
        }
        return;
      } catch (error) {
        const beyondCopy =
          hasCode(error, "unreachable", "unauthorized", "incompatible") || (row.rescued && hasCode(error, "not_found"));
        if (!beyondCopy) throw error;
        const copy = await this.#host.call("copy", { address });
        const held = copy?.end.generation === generation && !(error instanceof DaemonLost) ? copy : undefined;
        if (held && mayJump && held.start.seq > 0) {
          [place, mayJump, this.#skipped] = [{ after: formatCursor(held.start) }, false, held.start.seq];
          continue;
        }
        const atEnd =
          place.after === undefined
            ? (place.afterSeq ?? 0) === (held?.end.seq ?? (row.lastSeq === 0 ? 0 : -1))
            : held && place.after === formatCursor(held.end);
        if (atEnd) {
          this.#copyEnd = held?.end.seq ?? 0;
          return;
        }
        // The link may have dropped in the middle of the read, and the copy can then go on from there.
        if (++failures > 1) throw error;
      }
    }
  }

  /** Sentences about what the read did not give. */
  missing(): string[] {
    const shortfall = { skipped: this.#skipped, copyEnd: this.#copyEnd, stubs: this.#stubs };
    return describeMissing(this.#session.row, shortfall, formatTime);
  }
}

/** A handle for reading. A peer that is waiting to be redialled is dialled now, and given a moment. */
export async function openToRead(host: Host, address: string): Promise<Session> {
  const session = await host.session(address).catch((error) => {
    if (!hasCode(error, "unreachable")) throw error;
  });
  if (session && (session.row.freshness !== "stale" || session.row.rescued || session.id === address)) return session;
  return host.handle((await host.snapshot(address, { records: 1, waitMs: 1000 })).row);
}
