import { addressIn } from "./calls/access.ts";
import type { SearchResult, UsageReport } from "./calls/insights.ts";
import type { Verification } from "./calls/sessions.ts";
import { type CallInput, type CallName, type CallOutput, parseCallInput } from "./calls/table.ts";
import { type GetOrCreateOptions, getOrCreate } from "./get-or-create.ts";
import { encodeEvents, type SessionEvent } from "./records/event.ts";
import type { Row } from "./rows/row.ts";
import type { Snapshot } from "./rows/snapshot.ts";
import { type Cancel, type Runtime, systemRuntime } from "./runtime.ts";
import { Session } from "./session.ts";
import type { RowsUpdate, Source } from "./source.ts";

export interface CreateOptions extends Omit<CallInput<"create">, "address" | "json"> {
  /** Through a mux, `PEER/ID`. By default, a random id. */
  id?: string | undefined;
  /** The workspace to put it in. A workspace's token needs none: it reaches only its own. */
  workspace?: string | undefined;
  /** Through a mux, the peer to put it on, when `id` does not say. */
  peer?: string | undefined;
  /** Its first records, committed together with its creation. */
  events?: readonly SessionEvent[] | undefined;
}

/** The methods that users call, the same for a journal, a connection and a mux. */
export class Host {
  /** The interface underneath, for serving or wrapping. */
  readonly source: Source;
  readonly #close: (() => void | Promise<void>) | undefined;
  readonly #runtime: Runtime;

  constructor(source: Source, close?: () => void | Promise<void>, runtime: Runtime = systemRuntime) {
    this.source = source;
    this.#close = close;
    this.#runtime = runtime;
  }

  /** Creates a session, as a new generation. Fails with `exists` if the id is in use. */
  async create(options: CreateOptions = {}): Promise<Session> {
    const { id = this.#runtime.newId().slice(1, 11), workspace, peer, events, ...rest } = options;
    const json = events && encodeEvents(events);
    return this.handle(await this.call("create", { ...rest, json, address: addressIn({ workspace, peer }, id) }));
  }

  /** The one session that `key` names, created if need be. Of any number of racing callers, one sees `created`. */
  getOrCreate(options: GetOrCreateOptions): Promise<{ session: Session; created: boolean }> {
    return getOrCreate(this, options);
  }

  /** Opens a handle on the generation that the session has now. */
  async session(address: string): Promise<Session> {
    return this.handle(await this.call("row", { address }));
  }

  /** A handle on the generation that `row` describes, without asking the host. */
  handle(row: Row): Session {
    return new Session(this.source, row, this.#runtime);
  }

  /** Every session's row, or one workspace's, newest first. */
  async list({
    rescued = false,
    workspace,
  }: {
    rescued?: boolean;
    workspace?: string | undefined;
  } = {}): Promise<Row[]> {
    return (await this.call("list", { prefix: addressIn({ workspace }, "") })).filter(
      (row) => (row.rescued !== null) === rescued,
    );
  }

  /** Reports the complete list of rows, then what changes, until it is cancelled or reports `failed`. */
  watch(listener: (update: RowsUpdate) => void): Cancel {
    return this.source.watch(listener);
  }

  /** The end of a chat. A mux answers from its copy and, without `waitMs`, never uses the network. */
  snapshot(address: string, options: Omit<CallInput<"snapshot">, "address"> = {}): Promise<Snapshot> {
    return this.call("snapshot", { address, ...options });
  }

  /** Finds words and "quoted phrases" in own sessions and copies. */
  search(text: string, options: Omit<CallInput<"search">, "text"> = {}): Promise<SearchResult> {
    return this.call("search", { text, ...options });
  }

  /** Tokens and cost, by UTC day unless told. */
  usage(options: CallInput<"usage"> = {}): Promise<UsageReport> {
    return this.call("usage", options);
  }

  /** Checks every record of the journal, and lists what is damaged. */
  verify(): Promise<Verification> {
    return this.call("verify", {});
  }

  /** Any query or command by name: whatever a command does, this can. */
  async call<N extends CallName>(name: N, input: CallInput<N>): Promise<CallOutput<N>> {
    return this.source.call(name, parseCallInput(name, input));
  }

  async close(): Promise<void> {
    await this.#close?.();
  }
}
