import {
  agentLimits,
  asChatEvent,
  type ChatEvent,
  type Cursor,
  chatEvents,
  checkEvent,
  headOf,
  Listeners,
  limits,
  messageOf,
  parse,
  type Row,
  type Runtime,
  truncate,
} from "#core";
import type { AgentCallback, Answer, Output, Request, Turn } from "./agent.ts";
import { brief } from "./briefing.ts";
import { isTurnEvent } from "./guard.ts";
import type { Ledger, Prompt } from "./ledger.ts";
import type { Writer } from "./writer.ts";

type Ending = Pick<ChatEvent<"prompt.completed">, "reason" | "error">;
const errorChars = 8000;

export function unanswered(requestId: string): ChatEvent<"request.closed"> {
  return { type: "request.closed", requestId, outcome: "cancelled" };
}

export function interruption(promptId: string): ChatEvent<"prompt.completed"> {
  return { type: "prompt.completed", promptId, reason: "interrupted" };
}

/** A turn whose `prompt.submitted` is in the journal. However it ends, its requests are closed, and then it is. */
export class RunningTurn {
  readonly promptId: string;
  readonly #turn: Turn;
  readonly #ledger: Ledger;
  readonly #writer: Writer;
  readonly #runtime: Runtime;
  readonly #abort = new AbortController();
  readonly #open = new Map<string, (answer: Answer | undefined) => void>();
  readonly #changed = new Listeners();
  /** How far the journal has been read for answers and cancels. */
  #seen: Cursor;
  #ending: Ending | undefined;
  #cancelGrace: (() => void) | undefined;

  constructor(prompt: Prompt, row: Row, ledger: Ledger, writer: Writer, runtime: Runtime) {
    this.promptId = prompt.promptId;
    this.#ledger = ledger;
    this.#writer = writer;
    this.#runtime = runtime;
    this.#seen = headOf(row);
    const output: Output = {
      write: (event) => (this.#ending ? Promise.resolve() : writer.output.write(event)),
      update: (update) => (this.#ending ? Promise.resolve() : writer.output.update(update)),
    };
    this.#turn = {
      ...prompt,
      ...output,
      row,
      signal: this.#abort.signal,
      say: (text) => output.update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } }),
      ask: (request, withdrawn) => this.#ask(request, withdrawn),
      briefing: () => brief(ledger.source, ledger.address, headOf(row), prompt.promptId),
    };
  }

  /** Resolves once the turn has ended, with whether the agent had finished by then. */
  async run(agent: AgentCallback): Promise<boolean> {
    let finished = false;
    const finish = (ending: Ending): void => {
      finished = true;
      this.#end(this.#abort.signal.aborted ? { reason: "cancelled" } : ending);
    };
    (async () => agent(this.#turn))().then(
      (reason) => finish({ reason: typeof reason === "string" ? truncate(reason, limits.idBytes) : "end_turn" }),
      (error) => finish({ reason: "error", error: truncate(messageOf(error), errorChars) }),
    );
    await this.#changed.until(() => this.#ending);
    return finished;
  }

  /** Asks the agent to stop, and ends the turn without it if it does not. False if the turn has ended already. */
  cancel(): boolean {
    if (this.#ending) return false;
    this.#cancelGrace ??= this.#runtime.after(agentLimits.cancelMs, () => this.#end({ reason: "cancelled" }));
    this.#abort.abort();
    this.#closeRequests();
    return true;
  }

  interrupt(): void {
    this.#end({ reason: "interrupted" });
    this.#abort.abort();
  }

  /** Acts on the answers and cancels that have been journaled, by this host or another. */
  async catchUp(): Promise<void> {
    for await (const { records, end } of this.#ledger.after(this.#seen)) {
      for (const { event } of records) {
        const known = isTurnEvent(event) ? asChatEvent(event) : undefined;
        if (known?.type === "prompt.cancelling" && known.promptId === this.promptId) this.cancel();
        if (known?.type !== "request.closed" || known.outcome !== "answered") continue;
        this.answer(known.requestId, { optionId: known.optionId, text: known.text });
      }
      this.#seen = end;
    }
  }

  async #ask({ options = [], kind, ...rest }: Request, withdrawn?: AbortSignal): Promise<Answer | undefined> {
    const requestId = this.#runtime.newId();
    kind ??= options.length > 0 ? "permission" : "question";
    const request = { ...rest, type: "request.opened", requestId, kind, options };
    const event = parse(chatEvents["request.opened"], request, "request");
    checkEvent(event, "The request");
    const over = (): boolean => this.#ending !== undefined || this.#abort.signal.aborted || withdrawn?.aborted === true;
    // A request that the row has no room to list could not be answered.
    const full = (): boolean => this.#open.size >= limits.openRequests && !over();
    while (full()) await this.#changed.until(() => !full() || undefined);
    if (over()) return undefined;
    void this.#writer.write(event);
    withdrawn?.addEventListener("abort", () => this.#closeRequest(requestId));
    return new Promise((resolve) => this.#open.set(requestId, resolve));
  }

  answer(requestId: string, answer: Answer | undefined): void {
    this.#open.get(requestId)?.(answer);
    if (this.#open.delete(requestId)) this.#changed.emit();
  }

  #closeRequest(requestId: string): void {
    if (this.#open.has(requestId)) this.#writer.writeOnce(`close:${requestId}`, unanswered(requestId));
    this.answer(requestId, undefined);
  }

  #closeRequests(): void {
    for (const requestId of this.#open.keys()) this.#closeRequest(requestId);
  }

  #end(ending: Ending): void {
    if (this.#ending) return;
    this.#ending = ending;
    this.#cancelGrace?.();
    this.#closeRequests();
    this.#writer.writeOnce(`end:${this.promptId}`, { type: "prompt.completed", promptId: this.promptId, ...ending });
    this.#changed.emit();
  }
}
