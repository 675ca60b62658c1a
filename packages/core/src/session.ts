import { Key } from "./address.ts";
import { Title } from "./calls/sessions.ts";
import { type CallOutput, parseCallInput } from "./calls/table.ts";
import { deliveries } from "./deliveries.ts";
import { AfterseqError, hasCode, parse } from "./error.ts";
import { limits } from "./limits.ts";
import type { ContentBlock } from "./records/chat-events.ts";
import type { ChunkForm } from "./records/chunk-form.ts";
import { ChunkJson } from "./records/chunk-json.ts";
import { Count, type Cursor, formatCursor, parseCursor, sameCursor, startOf } from "./records/cursor.ts";
import { encodeEvents, type SessionEvent, type SessionRecord } from "./records/event.ts";
import { type Page, recordsOf } from "./records/page.ts";
import { type Verdict, verdictError } from "./records/verdict.ts";
import { headOf, type Row } from "./rows/row.ts";
import { type Runtime, sleep } from "./runtime.ts";
import { AppendRequest, type Source } from "./source.ts";

export interface AppendOptions {
  /** Makes the append safe to repeat: under one key it lands once, across a crash too. */
  key?: string | undefined;
  /** Refuse, with `conflict`, unless the session's head is exactly here. */
  ifCursor?: string | undefined;
  /** One time for each event, in place of the host's clock, for records that were made elsewhere. */
  times?: number[] | undefined;
}

/** The head after an append. */
export interface Appended {
  generation: string;
  seq: number;
  cursor: string;
}

export interface ReadOptions {
  /** Start after this cursor. */
  after?: string | undefined;
  /** Start after this seq of the handle's generation. Without either, from the start. */
  afterSeq?: number | undefined;
  /** Go on with new records, across reconnects. */
  follow?: boolean | undefined;
  /** Ends the read quietly. */
  signal?: AbortSignal | undefined;
}

export interface ReadPage {
  records: SessionRecord[];
  /** The place after these records. Keep it to go on later. */
  cursor: string;
}

export interface PromptOptions {
  /** A prompt runs once under its id, however often it is sent. */
  promptId?: string | undefined;
  /** The place that the author saw. By default, the head when the handle was opened. */
  cursor?: string | null | undefined;
  /** Resume the peer's machine if it is out of reach. */
  wake?: boolean | undefined;
}

/** A handle on one generation of a session. Once that is deleted, everything done through the handle fails. */
export class Session {
  /** The row when the handle was opened. */
  readonly row: Row;
  readonly address: string;
  readonly id: string;
  readonly generation: string;
  readonly #source: Source;
  readonly #runtime: Runtime;
  #lastForm: ChunkForm | undefined;

  constructor(source: Source, row: Row, runtime: Runtime) {
    this.#source = source;
    this.#runtime = runtime;
    this.row = row;
    this.address = row.address;
    this.id = row.id;
    this.generation = row.generation;
  }

  /** Appends all the events or none, and resolves once they are on disk. Appends land in the order of their calls. */
  async append(events: readonly SessionEvent[], { key, ifCursor, times }: AppendOptions = {}): Promise<Appended> {
    const chunk = ChunkJson.of(events, this.#lastForm);
    if (chunk) this.#lastForm = chunk.form;
    const json = chunk ?? encodeEvents(events);
    const request: AppendRequest = { address: this.address, generation: this.generation, json };
    if (key !== undefined) request.key = parse(Key, key, "key");
    if (ifCursor !== undefined) request.ifCursor = parseCursor(ifCursor);
    if (times !== undefined) request.times = parse(AppendRequest.entries.times, times, "times");
    const head = await this.#source.append(request);
    return { generation: head.generation, seq: head.seq, cursor: formatCursor(head) };
  }

  /** Every record in order, a page at a time. Never skips or repeats; fails with `history_ended` if its history does. */
  read(options: ReadOptions = {}): AsyncGenerator<ReadPage> {
    return this.#read(options, (page) => ({ records: recordsOf(page), cursor: formatCursor(page.end) }));
  }

  /** As `read`, with the records still packed in their blocks. */
  pages(options: ReadOptions = {}): AsyncGenerator<Page> {
    return this.#read(options, (page) => page);
  }

  async *#read<T>(options: ReadOptions, present: (page: Page) => T): AsyncGenerator<T> {
    let { address } = this;
    const { follow = false, signal } = options;
    let cursor: Cursor | undefined;
    /** Where it has been sent since the last page. */
    const visited = new Set<string>();
    while (!signal?.aborted) {
      try {
        cursor ??= await this.#startOf(options);
        const from = address;
        for await (const delivery of deliveries(this.#source, { address, cursor, follow, newest: false }, signal)) {
          if (delivery.kind === "verdict") {
            visited.add(from);
            const next = await this.#movedTo(from, delivery.verdict);
            if (next === null || visited.has(next)) throw verdictError(from, delivery.verdict);
            address = next;
            break;
          }
          if (visited.size > 0) visited.clear();
          const { page } = delivery;
          if (!sameCursor(page.start, cursor)) {
            throw new AfterseqError(
              "damaged",
              `The host sent records of "${address}" that do not follow ${cursor.seq}.`,
            );
          }
          cursor = page.end;
          if (page.blocks.length > 0) yield present(page);
        }
        if (address === from) return;
      } catch (error) {
        if (!follow || !hasCode(error, "unreachable", "storage")) throw error;
        await sleep(this.#runtime, limits.redialFirstMs);
      }
    }
  }

  /** Only a daemon knows, and only tells a token that reaches its peers. */
  async #movedTo(from: string, verdict: Verdict): Promise<string | null> {
    if (verdict.kind !== "moved") return null;
    return this.#source.call("move.find", { from, hostId: verdict.hostId }).catch(() => null);
  }

  async #startOf({ after, afterSeq }: ReadOptions): Promise<Cursor> {
    const { address, generation } = this;
    if (after !== undefined && afterSeq !== undefined) {
      throw new AfterseqError("invalid", "Give a cursor or a seq to start after, not both.");
    }
    if (after !== undefined) return parseCursor(after);
    const seq = parse(Count, afterSeq ?? 0, "afterSeq");
    return seq === 0 ? startOf(generation) : this.#source.call("locate", { address, generation, seq });
  }

  async rename(title: string): Promise<void> {
    await this.append([{ type: "session.updated", title: parse(Title, title, "title") }]);
  }

  /** Deletes the session on its host, and so everywhere. */
  async remove(): Promise<void> {
    await this.#source.call("remove", { address: this.address, generation: this.generation });
  }

  /** Prompts the session's agent. Through a mux, a prompt for a peer out of reach is queued. */
  async send(prompt: string | ContentBlock[], options: PromptOptions = {}): Promise<CallOutput<"prompt">> {
    const { promptId = this.#runtime.newId(), cursor, wake } = options;
    const content = typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt;
    const input = { address: this.address, cursor: this.#seen(cursor), promptId, content, wake };
    return this.#source.call("prompt", parseCallInput("prompt", input));
  }

  /** Answers an open request with one of its options, or with text. Never queued. */
  async answer(
    requestId: string,
    answer: { optionId?: string; text?: string; cursor?: string | null; key?: string },
  ): Promise<void> {
    const input = { ...answer, address: this.address, cursor: this.#seen(answer.cursor), requestId };
    await this.#source.call("answer", parseCallInput("answer", input));
  }

  /** Stops the running turn, or with `promptId` only that one, and says whether there was one. Never queued. */
  async cancel(promptId?: string): Promise<boolean> {
    const { address, generation } = this;
    return (await this.#source.call("cancel", { address, generation, promptId })).cancelled;
  }

  #seen(cursor: string | null | undefined): Cursor {
    return cursor === undefined || cursor === null ? headOf(this.row) : parseCursor(cursor);
  }
}
