import type { Row, Source } from "#core";

/** Decides which of several hosts on one journal runs a session's turns. */
export interface Ownership {
  /** Undefined while another host holds the session. */
  acquire(row: Row): Promise<Lease | undefined>;
}

export interface Lease {
  /** Turns are written through this, which refuses them once the lease is lost. */
  readonly source: Source;
  readonly lost: AbortSignal;
  release(): Promise<void>;
}

/** The lease of a host that has its journal to itself. */
export function soleLease(source: Source): Lease {
  return { source, lost: new AbortController().signal, release: async () => {} };
}
