import { AfterseqError, limits } from "#core";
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
    if (this.#busy || !this.pending) return;
    this.#busy = true;
    this.#peer.fetch(() => this.#fetch(), this.#session.updatedAt - behindHeads);
  }

  async #fetch(): Promise<void> {
    const session = this.#session;
    const request = this.pending ? session.copy.lacking() : undefined;
    const again = (): void => {
      this.#busy = false;
      this.error = undefined;
      this.consider();
    };
    try {
      if (request) {
        const page = await this.#peer.linkOrThrow().page({ ...request, address: session.id });
        if (page.blocks.length === 0) throw new AfterseqError("damaged", "The host sent an empty page.");
        session.copy.keepOlder(page);
      }
      this.#failures = 0;
      again();
    } catch (error) {
      if (!session.state.linked) return again();
      this.error = AfterseqError.from(error);
      this.#peer.after(Math.min(limits.redialFirstMs * 2 ** this.#failures++, limits.redialMaxMs), again);
    }
    this.#peer.sessionChanged(session);
  }
}
