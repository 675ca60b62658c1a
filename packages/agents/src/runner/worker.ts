import { AfterseqError, headOf, type Row, type Runtime } from "#core";
import type { Agent, Conversation, Turn } from "./agent.ts";
import { Ledger, type Prompt } from "./ledger.ts";
import type { Lease } from "./ownership.ts";
import type { Slot, Slots } from "./slots.ts";
import { interruption, RunningTurn, unanswered } from "./turn.ts";
import { Writer } from "./writer.ts";

export interface WorkerContext {
  runtime: Runtime;
  slots: Slots;
  /** Throws if the host has no agent of that name. */
  agent(session: Pick<Row, "id" | "agent">): Agent;
  /** Has `advance` called soon. */
  poke(address: string): void;
}

/**
 * Runs one session's turns, one at a time. The journal is the queue, and the row says what to do next, so a restart, a
 * write of unknown fate and a prompt that another host took all end in the same few steps. Its methods must not overlap.
 */
export class Worker {
  readonly ledger: Ledger;
  readonly #context: WorkerContext;
  readonly #lease: Lease;
  readonly #writer: Writer;
  /** The start of the journal's queue, as last read. */
  #queue: Prompt[] = [];
  /** The prompt whose `prompt.submitted` we have sent, and which no agent has seen yet. */
  #starting: Prompt | undefined;
  #slot: Slot | undefined;
  #turn: RunningTurn | undefined;
  #running: Promise<void> | undefined;
  #held: { agent: Agent; conversation: Conversation } | undefined;
  #broken = false;

  constructor(row: Row, lease: Lease, context: WorkerContext) {
    this.ledger = new Ledger(lease.source, row.address, row.generation);
    this.#context = context;
    this.#lease = lease;
    const fail = (): void => {
      this.#broken = true;
      this.#turn?.interrupt();
      this.#poke();
    };
    this.#writer = new Writer(this.ledger, headOf(row), context.runtime, fail);
    lease.lost.addEventListener("abort", fail);
  }

  get turn(): RunningTurn | undefined {
    return this.#turn;
  }

  /** It can write no more, and must be stopped. */
  get broken(): boolean {
    return this.#broken || this.#lease.lost.aborted;
  }

  /** No turn is running or waiting for a slot. */
  get idle(): boolean {
    return !this.#slot;
  }

  /** Opens a turn without queueing its prompt, if nothing is in the way. `advance` then runs it. */
  async submit(prompt: Prompt, row: Row): Promise<boolean> {
    if (this.#turn || row.promptId !== null || row.queuedCount > 0 || !this.#hasSlot(row)) return false;
    this.#starting = prompt;
    return this.ledger.appendOnce(`accept:${prompt.promptId}`, [{ type: "prompt.submitted", ...prompt }], headOf(row));
  }

  async advance(): Promise<void> {
    while (!this.#turn) {
      const row = await this.ledger.row();
      if (row.promptId === null) {
        if (!(await this.#dequeue(row))) return;
      } else if (row.promptId === this.#starting?.promptId) {
        this.#start(this.#starting, row);
      } else {
        await this.#closeInterrupted(row, row.promptId);
      }
    }
  }

  /** Ends the turn as interrupted, and lets the agent and the session go. */
  async stop(): Promise<void> {
    this.#writer.hurry();
    this.#turn?.interrupt();
    await this.#running;
    this.#releaseSlot();
    await this.#closeConversation();
    await this.#writer.flushed();
    // A lease that cannot be given back runs out by itself.
    await this.#lease.release().catch(() => {});
  }

  /** Submits the oldest waiting prompt. False if there is none, or no slot for it yet. */
  async #dequeue(row: Row): Promise<boolean> {
    if (row.queuedCount > 0 && !this.#hasSlot(row)) return false;
    if (row.queuedCount === 0 || this.#queue.length === 0) this.#queue = await this.ledger.queue(row);
    const prompt = this.#queue[0];
    this.#starting = prompt;
    if (!prompt) {
      this.#releaseSlot();
      return false;
    }
    // This fails for a prompt that was dropped meanwhile. If it fails for a lost lease, so does the next line.
    const event = { type: "prompt.submitted", ...prompt };
    if (!(await this.ledger.appendOnce(`dequeue:${prompt.promptId}`, [event]))) await this.ledger.settle();
    this.#queue.shift();
    return !this.broken;
  }

  /** The turn may have changed files already, so it is never run again. */
  async #closeInterrupted({ requests }: Row, promptId: string): Promise<void> {
    for (const { requestId } of requests) await this.ledger.appendOnce(`close:${requestId}`, [unanswered(requestId)]);
    await this.ledger.append(JSON.stringify([interruption(promptId)]), `end:${promptId}`);
  }

  #start(prompt: Prompt, row: Row): void {
    this.#starting = undefined;
    const turn = new RunningTurn(prompt, row, this.ledger, this.#writer, this.#context.runtime);
    this.#turn = turn;
    this.#running = (async () => {
      if (!(await turn.run((given) => this.#prompt(given)))) await this.#closeConversation();
      await this.#writer.flushed();
      this.#turn = undefined;
      this.#releaseSlot();
      this.#poke();
    })();
  }

  async #prompt(turn: Turn): Promise<unknown> {
    const agent = this.#context.agent(turn.row);
    if (this.#held && this.#held.agent !== agent) await this.#closeConversation();
    if (turn.signal.aborted) throw new AfterseqError("closed", "The turn was stopped.");
    this.#held ??= { agent, conversation: agent.open(this.#writer.output) };
    return this.#held.conversation.prompt(turn);
  }

  async #closeConversation(): Promise<void> {
    const closing = this.#held?.conversation.close?.();
    this.#held = undefined;
    await closing?.catch(() => {});
  }

  #hasSlot(row: Row): boolean {
    this.#slot ??= this.#context.slots.request(row, () => this.#poke());
    return this.#slot.granted;
  }

  #releaseSlot(): void {
    this.#slot?.release();
    this.#slot = undefined;
  }

  #poke(): void {
    this.#context.poke(this.ledger.address);
  }
}
