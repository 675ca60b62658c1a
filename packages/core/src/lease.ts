import type { Cursor } from "./records/cursor.ts";
import type { AppendRequest } from "./source.ts";

/** The right to run one session's agent, which one daemon has at a time. */
export interface Lease {
  /** Higher for each holder of the session. */
  readonly epoch: number;
  /** Aborts when the lease is over: released, taken over, or gone with a session that was removed or is moving. */
  readonly lost: AbortSignal;
  /** An append whose commit checks the epoch. Once the lease is another's, it fails with `conflict`. */
  append(request: AppendRequest): Promise<Cursor>;
  /** Never fails: if the store does, it is tried again. */
  release(): Promise<void>;
}

/** A lease needs no renewing. It lasts until it is released, or until another daemon finds its holder dead. */
export interface Leases {
  /** Undefined while a live daemon, this one included, holds it. */
  acquire(id: string, generation: string): Promise<Lease | undefined>;
}
