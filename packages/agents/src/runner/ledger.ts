import {
  asChatEvent,
  type ChatEvent,
  type Cursor,
  deliveries,
  encodeEvents,
  hasCode,
  headOf,
  type Row,
  recordsOf,
  type SessionEvent,
  type SessionRecord,
  type Source,
  sameCursor,
  verdictError,
} from "#core";

export type Prompt = Pick<ChatEvent<"prompt.submitted">, "promptId" | "content">;

export const keyPrefix = "afterseq:";

/**
 * The things that happen once. Each is appended under a key of its own, so the journal settles who was first, across
 * crashes and hosts: a prompt is accepted, leaves the queue and ends; a request is closed; a cancel with
 * a key stops the running turn, or drops a prompt that it names.
 */
export type Once = `${"accept" | "dequeue" | "end" | "close" | "stop" | "drop"}:${string}`;

/** Whether the journal will never take this session's writes from us again. Any other failure may pass. */
export function isFinal(error: unknown): boolean {
  return hasCode(error, "not_found", "history_ended", "damaged", "closed", "conflict", "forbidden", "invalid");
}

/** One generation of a session in the journal, as the runner reads and writes it. It remembers nothing. */
export class Ledger {
  readonly source: Source;
  readonly address: string;
  readonly generation: string;

  constructor(source: Source, address: string, generation: string) {
    this.source = source;
    this.address = address;
    this.generation = generation;
  }

  async row(): Promise<Row> {
    const row = await this.source.call("row", { address: this.address });
    if (row.generation !== this.generation) throw verdictError(this.address, { kind: "deleted" });
    return row;
  }

  append(json: string, once?: Once, ifCursor?: Cursor): Promise<Cursor> {
    const { address, generation } = this;
    return this.source.append({ address, generation, json, key: once && keyPrefix + once, ifCursor });
  }

  /** False if something else has happened in its place. */
  async appendOnce(once: Once, events: SessionEvent[], ifCursor?: Cursor): Promise<boolean> {
    try {
      await this.append(encodeEvents(events), once, ifCursor);
      return true;
    } catch (error) {
      if (hasCode(error, "conflict")) return false;
      throw error;
    }
  }

  async hasHappened(once: Once): Promise<boolean> {
    return !(await this.appendOnce(once, []));
  }

  /** Whether `once` happened as exactly these events. An append that can land nowhere succeeds only as a repeat. */
  async happenedAs(once: Once, events: SessionEvent[]): Promise<boolean> {
    return this.appendOnce(once, events, { generation: this.generation, seq: 0, digest: -1 });
  }

  /** Once this resolves, a write that failed earlier has either landed or never will. */
  settle(): Promise<Cursor> {
    return this.append("[]");
  }

  /** Refuses a place that is not on this history. */
  async check(cursor: Cursor, row: Row): Promise<void> {
    const { address, generation } = this;
    const { seq } = cursor;
    const there = seq <= row.lastSeq && (await this.source.call("locate", { address, generation, seq }));
    if (!there || !sameCursor(there, cursor)) throw verdictError(address, { kind: "diverged" });
  }

  /** The records from `cursor` to the head, a page at a time. */
  async *after(cursor: Cursor): AsyncGenerator<{ records: SessionRecord[]; end: Cursor }> {
    const { address } = this;
    for await (const delivery of deliveries(this.source, { address, cursor, follow: false, newest: false })) {
      if (delivery.kind === "verdict") throw verdictError(address, delivery.verdict);
      yield { records: recordsOf(delivery.page), end: delivery.page.end };
    }
  }

  /** The prompts that wait, oldest first. It reads back only as far as the oldest. */
  async queue(row: Row): Promise<Prompt[]> {
    const waiting: Prompt[] = [];
    const left = new Set<string>();
    for (let before = headOf(row); waiting.length < row.queuedCount && before.seq > 0; ) {
      const page = await this.source.page({ address: this.address, before });
      for (const { event } of recordsOf(page).reverse()) {
        const known = event.type.startsWith("prompt.") ? asChatEvent(event) : undefined;
        if (known?.type === "prompt.submitted" || known?.type === "prompt.dropped") left.add(known.promptId);
        if (known?.type !== "prompt.queued" || left.has(known.promptId)) continue;
        waiting.unshift({ promptId: known.promptId, content: known.content });
      }
      before = page.start;
    }
    return waiting.slice(-row.queuedCount);
  }
}
