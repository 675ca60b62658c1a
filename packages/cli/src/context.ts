import { AfterseqError, type Host, hasCode, splitAddress } from "#core";
import { connectHome } from "./home/connection.ts";
import { daemonFile } from "./home/daemon-file.ts";
import { Home } from "./home/home.ts";
import { Output } from "./terminal/output.ts";

/** What a running command has: its home, its daemon and its output. */
export class Context extends Output {
  /** What `--home` said. */
  folder: string | undefined;
  #connecting: Promise<Host> | undefined;

  get home(): Home {
    return new Home(this.folder);
  }

  /** The daemon, as its owner. It is started if need be, and the link is closed when the command's action ends. */
  connect(): Promise<Host> {
    this.#connecting ??= connectHome(this.home);
    return this.#connecting;
  }

  /** The token that reaches everything through the port. It is not for printing. */
  async ownerToken(): Promise<string> {
    await this.connect();
    return daemonFile(this.home).value?.ownerToken ?? "";
  }

  /**
   * The address that a unique prefix of an id stands for, for commands that only read. One that matches nothing comes
   * back as it is, so that using it says why: there is no such session, or its peer is out of reach.
   */
  async resolve(prefix: string, { offline = false } = {}): Promise<string> {
    const host = await this.connect();
    const { peer, id } = splitAddress(prefix);
    if (id === "") throw new AfterseqError("invalid", `"${prefix}" names no session. An address is ID or PEER/ID.`);
    const rows = await host.call("list", { prefix });
    const matches = rows.map(({ address }) => address).filter((address) => splitAddress(address).peer === peer);
    const [first, second] = matches;
    if (first === undefined || matches.includes(prefix)) return prefix;
    if (peer !== undefined && !offline) {
      // The peer may have this very id, and not have listed it yet.
      const exact = await host.call("row", { address: prefix }).catch((error) => {
        if (!hasCode(error, "not_found", "unreachable")) throw error;
      });
      if (exact) return prefix;
    }
    if (second === undefined) return first;
    const some = `${matches.slice(0, 5).join(", ")}${matches.length > 5 ? ", …" : ""}`;
    throw new AfterseqError("invalid", `"${prefix}" starts ${matches.length} addresses: ${some}. Give more of it.`);
  }

  async close(): Promise<void> {
    this.progress();
    await (await this.#connecting?.catch(() => undefined))?.close();
  }
}
