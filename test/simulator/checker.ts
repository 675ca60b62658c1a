// The rules, as seen from outside. This file uses nothing of the product: no cursors, digests or verdicts. Each event
// that the simulator writes names the one before it, so a history can be told from any other by its content alone.

import { ok as assert, deepStrictEqual } from "node:assert";

export interface Note {
  type: "note";
  n: number;
  /** The `n` of the event before it, or 0. */
  after: number;
  text: string;
}

/** How old "live" may be over one hop: the silence deadline, a clock step just under it, two graces, and delays. */
const liveForMs = 20_000;

export class Checker {
  readonly #notes = new Map<number, { note: Note; seq: number; generation: string }>();
  /** When each head was last the head on a running host. */
  readonly #currentAt = new Map<string, number>();
  /** Generations that a host was asked to delete. */
  readonly deleted = new Set<string>();
  /** Hosts, and sessions of hosts, that have lost history: by a restore, a wipe, damage or a delete. */
  readonly #disturbed = new Set<string>();
  /** The generations that each address has had. */
  readonly #generations = new Map<string, Set<string>>();

  write(generation: string, history: readonly Note[], count: number, text: (n: number) => string) {
    const notes: Note[] = [];
    for (let i = 0; i < count; i++) {
      const n = this.#notes.size + 1;
      notes.push({ type: "note", n, after: (notes.at(-1) ?? history.at(-1))?.n ?? 0, text: text(n) });
      this.#notes.set(n, { note: notes[i], seq: history.length + i + 1, generation });
    }
    return notes;
  }

  disturb(hostOrAddress: string) {
    this.#disturbed.add(hostOrAddress);
  }

  isDisturbed(address: string) {
    return this.#disturbed.has(address) || this.#disturbed.has(address.split("/")[0]);
  }

  current(address: string, generation: string, seq: number, last: Note | undefined, now: number) {
    this.#currentAt.set(`${address} ${generation} ${seq} ${last?.n ?? 0}`, now);
    this.#generations.set(address, (this.#generations.get(address) ?? new Set()).add(generation));
  }

  /** A session is being created there, of a generation that is not known yet. */
  creating(address: string, now: number) {
    this.#currentAt.set(address, now);
  }

  /** Records are one unbroken run of one history that was really written, unchanged. */
  run(records, generation: string | undefined, where: string) {
    records.forEach(({ seq, event }, i) => {
      const before = records[i - 1];
      assert(!before || seq === before.seq + 1, `${where}: seq ${seq} follows ${before?.seq}`);
      if (event.type === "afterseq.stub") return;
      const written = this.#notes.get(event.n);
      assert(written?.seq === seq, `${where}: event ${event.n} was never written at seq ${seq}`);
      assert(written.generation === generation, `${where}: seq ${seq} is of another generation than its row`);
      assert(before?.event.n === undefined || before.event.n === event.after, `${where}: two histories join at ${seq}`);
      if (event.text !== written.note.text) deepStrictEqual(event, written.note, `${where}: seq ${seq} was changed`);
    });
  }

  /** What is called live was the head on its host a moment ago. */
  live(address: string, generation: string, last, hops: number, now: number, where: string) {
    if (last?.event.type === "afterseq.stub") return;
    const at = this.#currentAt.get(`${address} ${generation} ${last?.seq ?? 0} ${last?.event.n ?? 0}`);
    if (!last && now - this.#currentAt.get(address) <= hops * liveForMs) return;
    assert(now - at <= hops * liveForMs, `${where}: live at seq ${last?.seq}, which was last current at ${at}`);
  }

  /** Within one history, a view never empties or goes back. */
  progress(address: string, before, after, where: string) {
    if (this.isDisturbed(address)) return;
    const [from, to] = [before, after].map(({ records }) => records.at(-1)?.seq ?? 0);
    assert(to >= from, `${where}: went back from seq ${from} to ${to}`);
  }

  /**
   * Nothing is rescued unless one of the hosts that may have had it has lost something, or it had to make way for a new
   * session while its machine was `blind`: it had yet to meet one of its peers, and so could not follow a move there.
   */
  rescued({ from, reason }, hosts: string[], blind: boolean, where: string) {
    const displaced = reason === "moved" && blind && this.#generations.get(from).size > 1;
    assert(
      reason === "unconfirmed" || displaced || hosts.some((host) => this.#disturbed.has(host)),
      `${where}: ${from} was rescued as ${reason}`,
    );
  }

  /** What a machine once had on disk is still there, in a copy or a rescued one, unless it was deleted. */
  kept(had: Iterable<number>, has: Set<number>, where: string) {
    for (const n of had) {
      const { generation, seq } = this.#notes.get(n);
      assert(has.has(n) || this.deleted.has(generation), `${where}: lost event ${n}, seq ${seq} of ${generation}`);
    }
  }
}
