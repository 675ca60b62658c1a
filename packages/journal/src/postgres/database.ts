import { Socket } from "node:net";
import PQueue from "p-queue";
import pg from "pg";
import * as v from "valibot";
import { AfterseqError, Listeners, limits, messageOf, parse } from "#core";

/** Runs one statement, and gives its rows as `schema` has them. */
export type Query = <S extends v.GenericSchema>(
  schema: S,
  text: string,
  values?: unknown[],
  timeoutMs?: number,
) => Promise<v.InferOutput<S>[]>;

export const Bytes = v.instance(Buffer);
/** A bigint column, all of which hold safe integers. */
export const Whole = v.pipe(v.string(), v.transform(Number));

const readConnections = 4;
const statementMs = 30_000;
const channel = "afterseq";

/**
 * Whatever the server's, the database's or the role's defaults are. Each statement is planned once, and for its index:
 * a table that is empty then, as the tails often are, may have a million rows before it is next analyzed.
 */
const sessionSetup = `
  select set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false);
  set default_transaction_isolation = 'read committed';
  set idle_in_transaction_session_timeout = '2s';
  set lock_timeout = '5s';
  set plan_cache_mode = force_generic_plan;
  set enable_seqscan = off;
  set jit = off;
  set client_encoding = 'UTF8';`;

/** The connections to one database. Each is made when it is needed, and again after `cut`. */
export class Database {
  /** Its URL without the password or any option. */
  readonly name: string;
  /** Fires when a connection breaks or a statement fails. */
  readonly failures = new Listeners<AfterseqError>();
  /** Another daemon says that there is news. */
  readonly notified = new Listeners();
  readonly #sockets = new Set<Socket>();
  readonly #pools: Record<"readers" | "writer" | "pulse", pg.Pool>;
  // The pool's own queue would count the wait for a turn as a failure to connect.
  readonly #reads = new PQueue({ concurrency: readConnections });
  readonly #writes = new PQueue({ concurrency: 1 });
  readonly #pulses = new PQueue({ concurrency: 1 });
  #cuts = 0;
  #closed = false;

  constructor(url: string) {
    this.name = nameOf(url);
    this.#pools = {
      readers: this.#pool(url, readConnections, sessionSetup),
      writer: this.#pool(url, 1, sessionSetup),
      pulse: this.#pool(url, 1, `${sessionSetup} listen ${channel};`),
    };
  }

  readonly query: Query = (...statement) =>
    this.#reads.add(() => this.#using(this.#pools.readers, (query) => query(...statement)));

  /** On a connection that no commit or read can hold up. */
  readonly pulse: Query = (schema, text, values) =>
    this.#pulses.add(() => this.#using(this.#pools.pulse, (query) => query(schema, text, values, limits.silenceMs)));

  /** Runs `work` alone on the one connection that commits, so that what such turns see is in order. */
  inTurn<T>(work: (query: Query) => Promise<T>): Promise<T> {
    return this.#writes.add(() => this.#using(this.#pools.writer, work));
  }

  /** Apart from the commit: a transaction that notifies holds a lock on the whole server until it is synced. */
  notify(): void {
    if (this.#pulses.size === 0) this.pulse(v.unknown(), `notify ${channel}`).catch(() => {});
  }

  /** Drops every connection, and fails what is on them. The next may reach another server. */
  cut(): void {
    this.#cuts += 1;
    for (const socket of this.#sockets) socket.destroy();
  }

  async close(): Promise<void> {
    this.#closed = true;
    const pools = Object.values(this.#pools);
    const ended = Promise.all(pools.map((pool) => pool.end()));
    // Idle connections have said goodbye by now, and no answer is worth waiting for.
    await new Promise(setImmediate);
    this.cut();
    await ended;
  }

  #pool(connectionString: string, max: number, setup: string): pg.Pool {
    const pool = new pg.Pool({
      connectionString,
      max,
      fallback_application_name: "afterseq",
      idleTimeoutMillis: 0,
      connectionTimeoutMillis: limits.silenceMs,
      query_timeout: statementMs,
      keepAlive: true,
      stream: () => {
        const socket = new Socket();
        this.#sockets.add(socket);
        return socket.on("close", () => this.#sockets.delete(socket));
      },
      onConnect: (client) => {
        const cuts = this.#cuts;
        client.on("error", (error) => this.#failed(error, cuts)).on("notification", () => this.notified.emit());
        return client.query(setup);
      },
    });
    // Its client has reported it.
    return pool.on("error", () => {});
  }

  async #using<T>(pool: pg.Pool, work: (query: Query) => Promise<T>): Promise<T> {
    const cuts = this.#cuts;
    const fail = (error: unknown): Promise<never> => Promise.reject(this.#failed(error, cuts));
    const client = await pool.connect().catch(fail);
    try {
      const result = await work(async (schema, text, values, timeoutMs = statementMs) => {
        const statement = { text, values, name: values && statementName(text), query_timeout: timeoutMs };
        const { rows } = await client.query(statement).catch(fail);
        return rows.map((row) => parse(schema, row, "row of the database"));
      });
      client.release();
      return result;
    } catch (error) {
      // Dropping the connection ends any transaction that is open on it.
      client.release(true);
      throw error;
    }
  }

  #failed(cause: unknown, cuts: number): AfterseqError {
    if (this.#closed) return new AfterseqError("closed", "The journal is closed.");
    // A name with several addresses fails with an error for each, and no message of its own.
    const reason = messageOf(cause instanceof AggregateError ? cause.errors[0] : cause);
    const error = new AfterseqError("storage", `The database at ${this.name} failed: ${reason}`, { cause });
    if (cuts === this.#cuts && !isDeadlock(error)) this.failures.emit(error);
    return error;
  }
}

const statementNames = new Map<string, string>();

/** A statement that has a name is parsed and planned once on each connection. */
function statementName(text: string): string {
  const name = statementNames.get(text) ?? `afterseq${statementNames.size}`;
  statementNames.set(text, name);
  return name;
}

function sqlState(error: unknown): string | undefined {
  return error instanceof AfterseqError && error.cause instanceof pg.DatabaseError ? error.cause.code : undefined;
}

const isDeadlock = (error: unknown): boolean => sqlState(error) === "40P01";

/** Whether the same statement may well succeed soon: the connection, a lock or a failover was in its way. */
export function isPassing(error: unknown): boolean {
  return (
    error instanceof AfterseqError && error.code === "storage" && /^(08|25|40|55|57)/.test(sqlState(error) ?? "08")
  );
}

function nameOf(url: string): string {
  // An @ past the host means a password with a bare / ? or #, part of which would be taken for the host's name.
  if (/^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/.test(url)) {
    try {
      const { user, host, port, database } = new pg.Client(url);
      return `postgres://${user}@${host.startsWith("/") ? encodeURIComponent(host) : host}:${port}/${database}`;
    } catch (error) {
      // A file that the URL names is missing. Any other error may quote the URL.
      if (error instanceof Error && "path" in error) throw new AfterseqError("invalid", error.message);
    }
  }
  throw new AfterseqError(
    "invalid",
    "Give the database as postgres://USER:PASSWORD@HOST:PORT/NAME, with any of @ / ? # % in a part percent-encoded.",
  );
}
