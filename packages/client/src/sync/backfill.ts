import { AfterseqError, backoffMs, type Cancel } from "#core";
import type { Peer } from "./peer.ts";
import type { PeerSession } from "./peer-session.ts";
import { isHidden } from "./sync-state.ts";

/** Puts every session's older pages behind every session's newest. Times stay well under it. */
const behindHeads = 2 ** 50;

/** Fetches what a copy lacks before its start, a page at a time, until it is whole or full. */
export class Backfill {
  /** Why the last page failed. */
  error: AfterseqError | undefined;
  readonly #peer: Peer;
  readonly #session: PeerSession;
  #busy = false;
  #failures = 0;
  #cancelRetry: Cancel | undefined;

  constructor(peer: Peer, session: PeerSession) {
    this.#peer = peer;
    this.#session = session;
  }

  /** Whether there is more to fetch, and the host can be asked. */
  get pending(): boolean {
    const { state, copy } = this.#session;
    return (
      state.linked &&
      state.listed &&
      !state.halted &&
      !isHidden(state) &&
      (state.caughtUp || !!state.error) &&
      !!copy.lacking()
    );
  }

  consider(): void {
    if (this.#busy || this.error || !this.pending) return;
    this.#busy = true;
    this.#peer.fetch(() => this.#fetch(), this.#session.updatedAt - behindHeads);
  }

  /** Forgets a failure, so that the next `consider` fetches. */
  retry(): void {
    this.#cancelRetry?.();
    this.error = undefined;
  }

  async #fetch(): Promise<void> {
    const session = this.#session;
    const { history } = session;
    try {
      const request = this.pending ? session.copy.lacking() : undefined;
      if (request) {
        const page = await this.#peer.linkOrThrow().page({ ...request, address: session.id });
        if (page.blocks.length === 0) throw new AfterseqError("damaged", "The host sent an empty page.");
        session.copy.keepOlder(page);
      }
      this.#failures = 0;
    } catch (error) {
      if (session.state.linked && session.history === history) this.#failed(AfterseqError.from(error));
    }
    this.#busy = false;
    this.consider();
    this.#peer.sessionChanged(session);
  }

  #failed(error: AfterseqError): void {
    this.error = error;
    this.#cancelRetry = this.#peer.after(backoffMs(this.#failures++), () => {
      this.retry();
      this.consider();
    });
  }
}
