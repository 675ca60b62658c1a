import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { program } from "./programs.ts";

const debian = "/usr/lib/postgresql";
const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
const initdb = program("initdb", ...versions.map((version) => join(debian, version, "bin")));
export const hasPostgres = initdb !== undefined;

/** PostgreSQL refuses to run as root, so then it runs as nobody. */
const user = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

/** A server of its own in a scratch folder, which listens only on a socket there. */
export class TestPostgres {
  readonly folder = mkdtempSync(join(tmpdir(), "afterseq-pg-"));
  readonly data = join(this.folder, "data");
  readonly socket: string;
  readonly port: number;
  readonly #spawning = { ...user, cwd: this.folder, env: { PATH: process.env.PATH, LC_ALL: "C" } };
  #server: { child: ReturnType<typeof spawn>; ended: Promise<unknown> } | undefined;
  #databases = 0;

  private constructor(port = 5432) {
    this.port = port;
    this.socket = join(this.folder, `.s.PGSQL.${port}`);
    if (user) chownSync(this.folder, user.uid, user.gid);
  }

  /** `settings` are lines of postgresql.conf. */
  static create(...settings: string[]) {
    return TestPostgres.#create(new TestPostgres(), settings);
  }

  /** One that also listens on a loopback port. */
  static onPort(port: number, ...settings: string[]) {
    return TestPostgres.#create(new TestPostgres(port), ["listen_addresses = '127.0.0.1'", ...settings]);
  }

  static async #create(server: TestPostgres, settings: string[]) {
    await server.#run("initdb", "-D", server.data, "-U", "afterseq", "-E", "UTF8", "-A", "trust", "--no-sync");
    server.configure("listen_addresses = ''", "dynamic_shared_memory_type = mmap", ...settings);
    await server.start();
    return server;
  }

  /** A streaming standby of this server. */
  async standby() {
    const server = new TestPostgres();
    await server.#run("pg_basebackup", "-d", this.url("postgres"), "-D", server.data, "-R", "-c", "fast", "--no-sync");
    await server.start();
    return server;
  }

  configure(...settings: string[]) {
    appendFileSync(join(this.data, "postgresql.conf"), `${settings.join("\n")}\n`);
  }

  url(database: string) {
    return `postgres://afterseq@${encodeURIComponent(this.folder)}:${this.port}/${database}`;
  }

  /** Makes an empty database, and gives its name. */
  async database(options = "") {
    const name = `db${++this.#databases}`;
    await this.sql("postgres", `create database ${name} ${options}`);
    return name;
  }

  async sql(database: string, text: string, values?: unknown[]) {
    const client = new pg.Client(this.url(database)).on("error", () => {});
    await client.connect();
    try {
      return (await client.query(text, values)).rows;
    } finally {
      await client.end();
    }
  }

  async start() {
    const child = spawn(
      this.#tool("postgres"),
      ["-D", this.data, "-k", this.folder, "-p", `${this.port}`],
      this.#spawning,
    );
    let log = "";
    child.stderr.on("data", (text) => {
      log = (log + text).slice(-4000);
    });
    const quit = () => child.kill("SIGQUIT");
    process.on("exit", quit);
    this.#server = { child, ended: once(child, "close").finally(() => process.off("exit", quit)) };
    while (!(await this.sql("postgres", "select").catch(() => null))) {
      if (child.exitCode !== null) throw new Error(`PostgreSQL did not start: ${log}`);
      await sleep(20);
    }
  }

  /** An immediate stop is a crash: the next start recovers from the log. */
  async stop(mode: "fast" | "immediate" = "fast") {
    this.#server?.child.kill(mode === "fast" ? "SIGINT" : "SIGQUIT");
    await this.#server?.ended;
  }

  async promote() {
    await this.sql("postgres", "select pg_promote()");
  }

  async close() {
    await this.stop("immediate");
    rmSync(this.folder, { recursive: true, force: true });
  }

  #tool(name: string) {
    return join(dirname(realpathSync(initdb)), name);
  }

  #run(name: string, ...args: string[]) {
    return promisify(execFile)(this.#tool(name), args, this.#spawning);
  }
}

/** One address on loopback for whichever server is the primary, as a failover manager would give. */
export class PostgresProxy {
  target: TestPostgres;
  /** Sees what a client sends, and may have that connection cut: at once, or when the server has replied. */
  cutWhen: ((sent: Buffer) => "request" | "reply" | undefined) | undefined;
  /** Whether bytes vanish, with nothing closed. */
  silent = false;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (client) => this.#join(client));

  static async create(target: TestPostgres) {
    const proxy = new PostgresProxy();
    proxy.target = target;
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    return proxy;
  }

  url(database: string, login = "afterseq") {
    return `postgres://${login}@127.0.0.1:${this.#server.address().port}/${database}`;
  }

  cut() {
    for (const socket of this.#sockets) socket.destroy();
  }

  close() {
    this.#server.close();
    this.cut();
  }

  #join(client: Socket) {
    const server = connect(this.target.socket);
    let cut: ReturnType<PostgresProxy["cutWhen"]>;
    for (const socket of [client, server]) {
      this.#sockets.add(socket);
      socket.on("error", () => {});
      socket.on("close", () => {
        this.#sockets.delete(socket);
        (socket === client ? server : client).destroySoon();
      });
    }
    client.on("data", (bytes) => {
      cut ??= this.cutWhen?.(bytes);
      if (cut === "request") client.destroy();
      else if (!this.silent) server.write(bytes);
    });
    server.on("data", (bytes) => {
      if (cut) client.destroy();
      else if (!this.silent) client.write(bytes);
    });
  }
}
