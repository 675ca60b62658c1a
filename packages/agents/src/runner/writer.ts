import {
  AfterseqError,
  agentLimits,
  type Cursor,
  checkEvent,
  formatBytes,
  hasCode,
  Listeners,
  messageOf,
  type Runtime,
  type SessionEvent,
  sleep,
  ToolOutputs,
} from "#core";
import type { Output } from "./agent.ts";
import { isTurnEvent } from "./guard.ts";
import { isFinal, type Ledger, type Once } from "./ledger.ts";

export const retryMs = 1000;
/** Above this much unwritten text, agents are asked to wait. */
const roomChars = 1024 * 1024;
const ready = Promise.resolve();

interface Batch {
  /** Each event, as JSON. */
  events: string[];
  chars: number;
  once?: Once | undefined;
}

/**
 * Journals one session's output in order, each event once. What comes during one append goes with the next. While the
 * journal fails it keeps trying, and holds the agent back.
 */
export class Writer {
  /** What an agent writes through, in turns and between them. It takes out what tools repeat. */
  readonly output: Output = {
    write: (event) => {
      if (isTurnEvent(event)) throw new AfterseqError("forbidden", `An agent may not write "${event.type}" itself.`);
      return this.write(event);
    },
    update: (update) => this.write({ type: "agent.update", ...this.#tools.shorten(update) }),
  };
  /** One for the session, since a reader restores each update from the one before it, whichever turn that was in. */
  readonly #tools = new ToolOutputs();
  readonly #ledger: Ledger;
  readonly #runtime: Runtime;
  readonly #failed: () => void;
  readonly #waiting: Batch[] = [];
  readonly #progress = new Listeners();
  #chars = 0;
  #room: Promise<void> | undefined;
  #draining = false;
  #state: "open" | "closing" | "failed" = "open";
  /** A place at or after everything that is known to be written, and before all that is not. */
  #head: Cursor;

  /** `failed` is called if the journal refuses for good. Whatever is written from then on is dropped. */
  constructor(ledger: Ledger, head: Cursor, runtime: Runtime, failed: () => void) {
    this.#ledger = ledger;
    this.#head = head;
    this.#runtime = runtime;
    this.#failed = failed;
  }

  /** Resolves once there is room for more. Throws at a caller that writes far past that. */
  write(event: SessionEvent): Promise<void> {
    if (this.#chars > agentLimits.unwrittenBytes) {
      const limit = formatBytes(agentLimits.unwrittenBytes);
      throw new AfterseqError("busy", `More than ${limit} of output is waiting for the disk. Await each write.`);
    }
    this.#add(event);
    if (this.#chars < roomChars) return ready;
    this.#room ??= this.#until(() => this.#chars < roomChars).finally(() => {
      this.#room = undefined;
    });
    return this.#room;
  }

  /** Skipped if something else has happened in its place. */
  writeOnce(once: Once, event: SessionEvent): void {
    this.#add(event, once);
  }

  flushed(): Promise<void> {
    return this.#until(() => this.#chars === 0);
  }

  /** From now on, a write that fails is not tried again. */
  hurry(): void {
    if (this.#state === "open") this.#state = "closing";
  }

  async #until(reached: () => boolean): Promise<void> {
    await this.#progress.until(() => reached() || undefined);
  }

  #add(event: SessionEvent, once?: Once): void {
    if (this.#state === "failed") return;
    const json = JSON.stringify(storable(event));
    let batch = this.#waiting.at(-1);
    if (!batch || once || batch.once || batch.chars >= roomChars) {
      batch = { events: [], chars: 0, once };
      this.#waiting.push(batch);
    }
    batch.events.push(json);
    batch.chars += json.length;
    this.#chars += json.length;
    if (this.#draining) return;
    this.#draining = true;
    this.#runtime.soon(() => void this.#drain());
  }

  async #drain(): Promise<void> {
    try {
      for (let batch = this.#waiting.shift(); batch; batch = this.#waiting.shift()) {
        await this.#append(batch);
        this.#chars -= batch.chars;
        this.#progress.emit();
      }
    } catch {
      this.#state = "failed";
      this.#waiting.length = this.#chars = 0;
      this.#progress.emit();
      this.#failed();
    }
    this.#draining = false;
  }

  async #append({ events, once }: Batch): Promise<void> {
    const json = `[${events.join(",")}]`;
    for (let unsure = false; ; unsure = true) {
      try {
        if (unsure && !once && (await this.#hasLanded(json))) return;
        const head = await this.#ledger.append(json, once);
        if (head.seq > this.#head.seq) this.#head = head;
        return;
      } catch (error) {
        if (once && hasCode(error, "conflict") && (await this.#ledger.settle())) return;
        if (isFinal(error) || this.#state !== "open") throw error;
        await sleep(this.#runtime, retryMs);
      }
    }
  }

  /** A key for every chunk would take more disk than the chunks do, so a failed append is looked for instead. */
  async #hasLanded(json: string): Promise<boolean> {
    await this.#ledger.settle();
    let written = ",";
    let head = this.#head;
    for await (const { records, end } of this.#ledger.after(head)) {
      for (const { event } of records) written += `${JSON.stringify(event)},`;
      head = end;
    }
    this.#head = head;
    return written.includes(`,${json.slice(1, -1)},`);
  }
}

/** The event, or a note in its place if the journal would refuse it. */
function storable(event: SessionEvent): SessionEvent {
  try {
    checkEvent(event, "Some of the agent's output");
    return event;
  } catch (error) {
    return { type: "notice", level: "warning", text: messageOf(error) };
  }
}
