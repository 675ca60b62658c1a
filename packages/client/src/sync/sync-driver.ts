import { AfterseqError, type Cancel, deliveries, type Page, type Row } from "#core";
import type { Peer } from "./peer.ts";
import { initialState, type SyncEffect, type SyncInput, type SyncState, step } from "./sync-state.ts";

export type CopyEffect = Exclude<SyncEffect, { kind: "attach" | "detach" | "timer" }>;

/** Whoever keeps the copy. */
export interface SyncOwner {
  canRescue(): boolean;
  /** The state is about to change. */
  stepping(): void;
  apply(effect: CopyEffect, page: Page | undefined): void;
  /** A step's effects are done. */
  stepped(before: SyncState): void;
  /** No input is left. */
  settled(): void;
}

/** Runs one session's sync state: feeds it what happens, and carries out its attaches and timers. */
export class SyncDriver {
  state: SyncState;
  readonly #peer: Peer;
  readonly #owner: SyncOwner;
  /** Inputs that effects gave rise to wait here, so that each step is whole before the next begins. */
  readonly #inputs: { input: SyncInput; page: Page | undefined }[] = [];
  #attach: AbortController | undefined;
  #cancelTimer: Cancel | undefined;

  constructor(peer: Peer, row: Row, owner: SyncOwner) {
    this.state = initialState(row);
    this.#peer = peer;
    this.#owner = owner;
  }

  /** Whether a step is under way, so that the state may be one that does not last. */
  get busy(): boolean {
    return this.#inputs.length > 0;
  }

  receive(input: SyncInput, page?: Page): void {
    if (this.#inputs.push({ input, page }) > 1) return;
    try {
      for (const { input, page } of this.#inputs) this.#step(input, page);
    } finally {
      this.#inputs.length = 0;
    }
    this.#owner.settled();
  }

  #step(input: SyncInput, page: Page | undefined): void {
    const before = this.state;
    const { state, effects } = step(before, input);
    this.#owner.stepping();
    this.state = state;
    for (const effect of effects) {
      if (effect.kind === "attach") this.#startAttach(effect);
      else if (effect.kind === "detach") this.#attach?.abort();
      else if (effect.kind === "timer") this.#startTimer(effect);
      else this.#owner.apply(effect, page);
    }
    this.#owner.stepped(before);
  }

  #startTimer({ timer, delayMs }: Extract<SyncEffect, { kind: "timer" }>): void {
    this.#cancelTimer?.();
    this.#cancelTimer = this.#peer.after(delayMs, () => this.receive({ kind: "timer", timer }));
  }

  #startAttach({ id: attach, cursor, follow }: Extract<SyncEffect, { kind: "attach" }>): void {
    this.#attach = new AbortController();
    const { signal } = this.#attach;
    const { address, updatedAt } = this.state.row;
    const run = async (): Promise<void> => {
      if (signal.aborted) return;
      try {
        const request = { address, cursor, follow, newest: true };
        for await (const delivery of deliveries(this.#peer.linkOrThrow(), request, signal)) {
          if (delivery.kind === "verdict") {
            // A mirror knows no hosts. Its rows tell it where a session has gone.
            const able = { canRescue: this.#owner.canRescue(), canFollow: !this.#peer.mux.mirror };
            this.receive({ kind: "verdict", attach, verdict: delivery.verdict, ...able });
          } else {
            const { page, caughtUp } = delivery;
            this.receive({ kind: "page", attach, start: page.start, end: page.end, caughtUp }, page);
          }
        }
      } catch (error) {
        this.receive({ kind: "failed", attach, error: AfterseqError.from(error).toJSON() });
      }
    };
    if (follow) void run();
    else this.#peer.fetch(run, updatedAt);
  }
}
