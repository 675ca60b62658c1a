import {
  AfterseqError,
  bucketOf,
  bucketSums,
  type Cancel,
  type Channel,
  type Row,
  type RowsBody,
  type RowsUpdate,
  type ServerFrame,
  type Source,
} from "#core";

/** One watch of a link. While the socket is congested, it keeps only each session's latest row. */
export class RowSender {
  readonly #id: number;
  readonly #channel: Channel<ServerFrame>;
  readonly #ended: () => void;
  readonly #changes = new Map<string, Row | null>();
  #list: readonly Row[] | undefined;
  /** The sums of the rows that the client already has. Only the first list is compared with them. */
  #buckets: readonly number[];
  readonly close: Cancel;

  constructor(
    id: number,
    source: Source,
    buckets: readonly number[],
    channel: Channel<ServerFrame>,
    ended: () => void,
  ) {
    this.#id = id;
    this.#buckets = buckets;
    this.#channel = channel;
    this.#ended = ended;
    this.close = source.watch((update) => this.#receive(update));
  }

  flush(): void {
    if (this.#channel.congested) return;
    try {
      if (this.#list) this.#send(this.#differences(this.#list));
      this.#list = undefined;
      if (this.#changes.size === 0) return;
      const rows = [...this.#changes.values()].filter((row) => row !== null);
      const removed = [...this.#changes].filter(([, row]) => row === null).map(([address]) => address);
      this.#changes.clear();
      this.#send({ kind: "change", rows, removed });
    } catch (error) {
      this.#fail(AfterseqError.from(error));
    }
  }

  #receive(update: RowsUpdate): void {
    if (update.kind === "failed") {
      this.#fail(update.error);
      return;
    }
    if (update.kind === "list") {
      this.#list = update.rows;
      this.#changes.clear();
    } else {
      for (const address of update.removed) this.#changes.set(address, null);
      for (const row of update.rows) this.#changes.set(row.address, row);
    }
    this.flush();
  }

  #differences(rows: readonly Row[]): RowsBody {
    const known = this.#buckets;
    this.#buckets = [];
    const sums = bucketSums(rows, known.length);
    const changed = known.flatMap((sum, bucket) => (sum === sums[bucket] ? [] : [bucket]));
    if (changed.length === known.length) return { kind: "list", rows: [...rows], changed: null };
    const wanted = new Set(changed);
    return { kind: "list", rows: rows.filter(({ address }) => wanted.has(bucketOf(address, known.length))), changed };
  }

  #send(body: RowsBody): void {
    this.#channel.sendText({ kind: "rows", id: this.#id, json: JSON.stringify(body) });
  }

  #fail(error: AfterseqError): void {
    this.#channel.send({ kind: "failed", id: this.#id, error: error.toJSON() });
    this.#ended();
  }
}
