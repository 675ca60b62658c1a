import { AfterseqError, exceedsBytes, inWorkspace, limits, type Row, splitAddress, workspaceOf } from "#core";

/** Which of a host's own sessions a token sees, and under what ids. A workspace's token sees its own without the prefix. */
export class Names {
  readonly workspace: string | undefined;
  readonly prefix: string;

  constructor(workspace: string | undefined) {
    this.workspace = workspace;
    this.prefix = workspace === undefined ? "" : inWorkspace(workspace);
  }

  /** An id may also be given in full, so that the host's owner and the workspace can use the same one. */
  toHost(id: string): string {
    return id.startsWith(this.prefix) ? id : this.prefix + id;
  }

  sees(address: string): boolean {
    return address.startsWith(this.prefix) && splitAddress(address).peer === undefined;
  }

  fromHost(address: string): string {
    return address.slice(this.prefix.length);
  }

  one<T extends { address: string }>(item: T): T {
    return this.prefix ? { ...item, address: this.fromHost(item.address) } : item;
  }

  all<T extends { address: string }>(items: readonly T[]): T[] {
    return items.filter(({ address }) => this.sees(address)).map((item) => this.one(item));
  }

  row(row: Row): Row {
    if (!this.prefix) return row;
    const error = row.error && { ...row.error, message: this.#text(row.error.message) };
    return { ...row, address: this.fromHost(row.address), id: this.fromHost(row.id), error };
  }

  rows(rows: readonly Row[]): Row[] {
    return rows.filter(({ address }) => this.sees(address)).map((row) => this.row(row));
  }

  error(thrown: unknown): AfterseqError {
    const error = AfterseqError.from(thrown);
    return this.prefix ? new AfterseqError(error.code, this.#text(error.message)) : error;
  }

  /** `work`, with the ids in its error as the token knows them. */
  translated<T>(work: Promise<T>): Promise<T> {
    return this.prefix ? work.catch((error) => Promise.reject(this.error(error))) : work;
  }

  /** Refuses an id, as the host has it, that a new session of the workspace cannot take. */
  checkNew(address: string): void {
    if (!this.prefix) return;
    if (workspaceOf(this.fromHost(address)) !== undefined) {
      throw new AfterseqError("forbidden", `This token creates sessions in the workspace "${this.workspace}" only.`);
    }
    if (address === this.prefix || exceedsBytes(address, limits.idBytes)) {
      const room = limits.idBytes - this.prefix.length;
      throw new AfterseqError("invalid", `A session id in this workspace is 1 to ${room} bytes.`);
    }
  }

  #text(text: string): string {
    return text.replaceAll(this.prefix, "");
  }
}
