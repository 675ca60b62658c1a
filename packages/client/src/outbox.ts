import {
  AfterseqError,
  type CallInput,
  type CallOutput,
  type Cancel,
  formatCursor,
  hasCode,
  headOf,
  Listeners,
  limits,
  messageOf,
  noAgent,
  notFound,
  type OutboxItem,
  parseCursor,
  truncate,
  within,
} from "#core";
import type { Catalog } from "./catalog.ts";
import type { Entry } from "./copies/copy-store.ts";
import type { Stored } from "./copies/stored.ts";

const retryMs = 1000;
/** How long a sender waits for a peer that seems to be there, before being told that the prompt is queued. */
const patienceMs = 2000;
const summaryChars = 2000;

type Outcome = CallOutput<"prompt"> | AfterseqError;

class Prompt implements Entry {
  readonly key: string;
  readonly order: number;
  item: OutboxItem;
  /** How it left the outbox. */
  outcome: Outcome | undefined;
  wake = false;
  /** Whether anyone may have been told that it is queued. From then on a refusal holds it, and never removes it. */
  promised = true;
  /** Tells the senders who are still waiting that it has left, or was refused. */
  readonly senders = new Listeners<Outcome>();

  constructor(order: number, item: OutboxItem) {
    this.key = `prompt/${item.address}/${item.id}`;
    this.order = order;
    this.item = item;
  }

  stored(): Stored<"prompt"> | null {
    return this.outcome ? null : { kind: "prompt", order: this.order, item: this.item };
  }
}

/**
 * Prompts on their way to their hosts. Each session's go one at a time, in order, and each keeps its id however often
 * it is sent, so that it runs once. One that its host refuses, or that has grown old, is held for the user.
 */
export class Outbox {
  readonly #mux: Catalog;
  #prompts: Prompt[] = [];
  readonly #sending = new Set<string>();
  #cancelRetry: Cancel | undefined;
  #closed = false;

  constructor(mux: Catalog) {
    this.#mux = mux;
  }

  items(): OutboxItem[] {
    return this.#prompts.map(({ item }) => item);
  }

  /** A session's prompts, small enough for its row. */
  summaries(address: string): OutboxItem[] {
    return this.#at(address).map(({ item }) => ({
      ...item,
      content: item.content
        .slice(0, 16)
        .map(({ type, text }) => (typeof text === "string" ? { type, text: truncate(text, summaryChars) } : { type })),
    }));
  }

  async submit(input: CallInput<"prompt">): Promise<CallOutput<"prompt">> {
    const { address, cursor, promptId: id, content, wake = false } = input;
    const { runtime, store, mirror } = this.#mux;
    const { peer, id: addressThere } = this.#mux.resolve(address);
    if (this.#prompts.length >= limits.outboxPrompts) {
      throw new AfterseqError("busy", `The outbox has ${limits.outboxPrompts} prompts. See \`afterseq outbox\`.`);
    }
    const row = this.#mux.session(address)?.row();
    if (row?.agent === null) throw noAgent(address);
    const { state, options } = peer.redialer;
    if (wake && !mirror && !peer.linked && !(store.durable && options?.wake)) await peer.redialer.wake();
    // Without a store it would be lost with the process, so only the host can say what becomes of it.
    if (!store.durable) {
      const sent = { ...input, address: addressThere, content: asJson(content) };
      return peer.withLink((link) => link.call("prompt", sent));
    }
    const item: OutboxItem = {
      id,
      address,
      state: "queued",
      reason: null,
      content: asJson(content),
      cursor: formatCursor(cursor),
      queuedAt: runtime.now(),
    };
    const prompt = this.#at(address).find((each) => each.item.id === id) ?? this.#add(item);
    prompt.wake = wake;
    let stopWaiting: Cancel | undefined;
    const settled = new Promise<Outcome>((resolve) => {
      stopWaiting = prompt.senders.add(resolve);
    });
    // How these went is in the peer's state. The prompt is queued either way.
    if (wake && options?.wake) peer.redialer.wake().catch(() => {});
    else if (state !== "unauthorized") peer.withLink(() => {}).catch(() => {});
    this.drain();
    const near = prompt.item.state === "queued" && ["connected", "connecting", "idle"].includes(state);
    const answer = near ? await within(runtime, patienceMs, settled) : undefined;
    stopWaiting?.();
    const outcome = answer ?? (await this.#promise(prompt));
    if (outcome instanceof AfterseqError) throw outcome;
    if (outcome) return outcome;
    if (prompt.item.state === "queued") return { promptId: id, state: "queued" };
    throw new AfterseqError(
      "conflict",
      `The prompt is held, with an earlier one: ${prompt.item.reason} See \`afterseq outbox\`.`,
    );
  }

  has(id: string): boolean {
    return this.#prompts.some(({ item }) => item.id === id);
  }

  /** Queues a prompt again, for the history that its session has now. */
  async release(id: string): Promise<void> {
    const prompt = this.#named(id);
    const session = this.#mux.session(prompt.item.address);
    if (!session) throw notFound(prompt.item.address);
    const cursor = formatCursor(headOf(session.state.row));
    this.#update(prompt, { state: "queued", reason: null, cursor, queuedAt: this.#mux.runtime.now() });
    // An idle link is dialled only for a write.
    this.#mux
      .find(prompt.item.address)
      .peer?.withLink(() => {})
      .catch(() => {});
    // Whatever the disk says: after a crash it would be held again, and still run once.
    this.drain();
    await this.#mux.store.save();
  }

  async drop(id: string): Promise<void> {
    this.#remove(this.#named(id), new AfterseqError("conflict", "The prompt was dropped from the outbox."));
    await this.#mux.store.save();
  }

  restore(stored: readonly Stored<"prompt">[]): void {
    const restored = stored.map(({ order, item }) => new Prompt(order, item)).sort((a, b) => a.order - b.order);
    this.#prompts = [...restored, ...this.#prompts];
    for (const { item } of restored) this.#mux.changed(item.address);
    this.drain();
  }

  /** Sends what can be sent, and holds what never can. */
  drain(): void {
    if (this.#closed) return;
    const served = new Set(this.#sending);
    for (const prompt of this.#prompts) {
      const { address, state } = prompt.item;
      if (state !== "queued" || served.has(address)) continue;
      served.add(address);
      const { peer, id } = this.#mux.find(address);
      if (!peer) this.#hold(address, "Its peer was removed.");
      else if (this.#mux.runtime.now() - prompt.item.queuedAt > limits.outboxAgeMs)
        this.#hold(address, "It waited for more than a day.");
      else if (peer.linked) {
        const { id: promptId, content, cursor } = prompt.item;
        const input = { address: id, cursor: parseCursor(cursor), promptId, content, wake: prompt.wake };
        void this.#send(
          prompt,
          peer.withLink((link) => link.call("prompt", input)),
        );
      }
    }
  }

  close(): void {
    this.#closed = true;
    this.#cancelRetry?.();
  }

  /** Puts a prompt on disk. If it has left the outbox meanwhile, through any of its senders, this gives how. */
  async #promise(prompt: Prompt): Promise<Outcome | undefined> {
    const { promised } = prompt;
    prompt.promised = true;
    try {
      await this.#mux.store.save();
    } catch (error) {
      if (!promised) this.#remove(prompt, AfterseqError.from(error));
      return prompt.outcome ?? AfterseqError.from(error);
    }
    return prompt.outcome;
  }

  async #send(prompt: Prompt, sending: Promise<CallOutput<"prompt">>): Promise<void> {
    const { address } = prompt.item;
    this.#sending.add(address);
    const outcome = await sending.catch((error) => AfterseqError.from(error));
    this.#sending.delete(address);
    if (this.#closed) return;
    const mayHaveLanded = hasCode(outcome, "unreachable", "storage", "closed", "unauthorized");
    if (mayHaveLanded || (hasCode(outcome, "busy") && prompt.promised)) {
      this.#cancelRetry?.();
      this.#cancelRetry = this.#mux.runtime.after(retryMs, () => this.drain());
      return;
    }
    if (outcome instanceof AfterseqError && prompt.promised) {
      this.#hold(address, outcome.message);
      prompt.senders.emit(outcome);
    } else {
      this.#remove(prompt, outcome);
    }
    this.drain();
  }

  /** The prompts behind a held one are held with it, or they would run out of order. */
  #hold(address: string, reason: string): void {
    for (const prompt of this.#at(address))
      if (prompt.item.state === "queued") this.#update(prompt, { state: "held", reason });
  }

  #at(address: string): Prompt[] {
    return this.#prompts.filter(({ item }) => item.address === address);
  }

  #named(id: string): Prompt {
    const prompt = this.#prompts.find(({ item }) => item.id === id);
    if (!prompt)
      throw new AfterseqError("not_found", `The outbox has no prompt "${id}". \`afterseq outbox\` lists them.`);
    return prompt;
  }

  #add(item: OutboxItem): Prompt {
    const prompt = new Prompt((this.#prompts.at(-1)?.order ?? 0) + 1, item);
    prompt.promised = false;
    this.#prompts.push(prompt);
    this.#update(prompt, {});
    return prompt;
  }

  #remove(prompt: Prompt, outcome: Outcome): void {
    // A second removal must not erase the entry of the same prompt, sent again.
    if (prompt.outcome) return;
    prompt.outcome = outcome;
    this.#prompts = this.#prompts.filter((each) => each !== prompt);
    this.#update(prompt, {});
    prompt.senders.emit(outcome);
  }

  #update(prompt: Prompt, change: Partial<OutboxItem>): void {
    prompt.item = { ...prompt.item, ...change };
    this.#mux.store.changed(prompt);
    this.#mux.changed(prompt.item.address);
  }
}

/** A mirror's prompt that has reached the mux behind it can be in both outboxes, and is listed once. */
export function joinOutboxes(theirs: readonly OutboxItem[], own: readonly OutboxItem[]): OutboxItem[] {
  return [...theirs, ...own.filter(({ id }) => !theirs.some((item) => item.id === id))];
}

/** As it will be stored and sent, and out of reach of the caller's later changes. */
function asJson(content: OutboxItem["content"]): OutboxItem["content"] {
  try {
    return JSON.parse(JSON.stringify(content));
  } catch (cause) {
    throw new AfterseqError("invalid", `The prompt cannot be written as JSON: ${messageOf(cause)}`, { cause });
  }
}
