import { type Leases, type Row, type Source, wrapSource } from "#core";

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

/** Ownership by a journal's leases, for hosts that share a database. */
export function ownershipOf({ source, leases }: { source: Source; leases: Leases }): Ownership {
  return {
    async acquire({ id, generation }) {
      const lease = await leases.acquire(id, generation);
      if (!lease) return undefined;
      const fenced = wrapSource(source, { append: (request) => lease.append(request) });
      return { source: fenced, lost: lease.lost, release: () => lease.release() };
    },
  };
}
