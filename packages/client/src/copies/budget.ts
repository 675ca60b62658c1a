import { limits } from "#core";

export interface Bounds {
  /** One copy, as stored. */
  copyBytes: number;
  /** All copies that are neither pinned nor rescued. */
  copiesBytes: number;
  /** Pinned and rescued copies together. */
  keptBytes: number;
}

/** A copy, as the budget sees it. */
export interface Tenant {
  readonly bytes: number;
  /** Pinned or rescued: counted apart, and never evicted. */
  readonly kept: boolean;
  readonly inReach: boolean;
  /** Whether it would be fetched again if evicted. A mirror can fetch what is out of reach, from the copy of its host. */
  readonly fetchable: boolean;
  readonly updatedAt: number;
  /** Drops the oldest blocks until at most `maxBytes` are left. */
  evict(maxBytes: number): void;
}

/** Evicting goes a little under the bound, so that it is not needed again for the next page. */
const evictTo = 0.95;
const reopenAt = 0.75;

/** Counts what copies take, and evicts when that is too much. */
export class Budget {
  readonly bounds: Bounds;
  bytes = 0;
  keptBytes = 0;
  /** Sessions that are no newer than this get no copy: there would be no room without evicting a more recent one. */
  horizon = Number.NEGATIVE_INFINITY;
  readonly #counted = new Map<Tenant, { bytes: number; kept: boolean }>();
  readonly #horizonMoved: (reopened: boolean) => void;
  readonly #roomWithin: (diskBytes: number) => number;
  #evicting = false;

  constructor(
    bounds: Partial<Bounds>,
    roomWithin: (diskBytes: number) => number,
    horizonMoved: (reopened: boolean) => void,
  ) {
    const { copyBytes = limits.copyBytes, copiesBytes = limits.copiesBytes, keptBytes = limits.keptBytes } = bounds;
    this.bounds = { copyBytes: Math.min(copyBytes, copiesBytes), copiesBytes, keptBytes };
    this.#roomWithin = roomWithin;
    this.#horizonMoved = horizonMoved;
  }

  /** How much of the kept budget `tenant` may take. */
  keptRoomFor(tenant?: Tenant): number {
    const own = tenant && this.#counted.get(tenant);
    return this.bounds.keptBytes - this.keptBytes + (own?.kept ? own.bytes : 0);
  }

  /** Takes note of a tenant's size. */
  count(tenant: Tenant): void {
    const old = this.#counted.get(tenant);
    if (old) this.#add(old.kept, -old.bytes);
    const { bytes, kept } = tenant;
    this.#add(kept, bytes);
    if (bytes > 0) this.#counted.set(tenant, { bytes, kept });
    else this.#counted.delete(tenant);
  }

  /** Evicts if the copies are over their bound. */
  enforce(): void {
    if (this.#evicting) return;
    const copiesBytes = this.#roomWithin(this.bounds.copiesBytes);
    const before = this.horizon;
    if (this.bytes > copiesBytes) this.#evict(copiesBytes * evictTo);
    if (this.horizon > before) this.#horizonMoved(false);
  }

  /** Says that the user or a tombstone has made room. Older sessions are let back in if there is plenty. */
  freed(): void {
    if (this.horizon === Number.NEGATIVE_INFINITY || this.bytes >= this.#roomWithin(this.bounds.copiesBytes) * reopenAt)
      return;
    this.horizon = Number.NEGATIVE_INFINITY;
    this.#horizonMoved(true);
  }

  #evict(targetBytes: number): void {
    this.#evicting = true;
    // A copy whose host is out of reach cannot be fetched again, so those go last.
    const order = [...this.#counted.keys()]
      .filter(({ kept }) => !kept)
      .sort((a, b) => Number(b.inReach) - Number(a.inReach) || a.updatedAt - b.updatedAt);
    for (const tenant of order) {
      if (this.bytes <= targetBytes) break;
      if (tenant.fetchable) this.horizon = Math.max(this.horizon, tenant.updatedAt);
      tenant.evict(Math.max(0, tenant.bytes - (this.bytes - targetBytes)));
    }
    this.#evicting = false;
  }

  #add(kept: boolean, bytes: number): void {
    if (kept) this.keptBytes += bytes;
    else this.bytes += bytes;
  }
}
