import { AfterseqError, type Host, hasCode, type Row, rescuedPeer, splitAddress } from "#core";
import { CommandError } from "./command.ts";
import { connectHome, DaemonLost } from "./home/connection.ts";
import { daemonFile } from "./home/daemon-file.ts";
import { Home } from "./home/home.ts";
import { Output } from "./terminal/output.ts";
import { rescueWords } from "./terminal/states.ts";

const some = (addresses: string[]): string => `${addresses.slice(0, 5).join(", ")}${addresses.length > 5 ? ", …" : ""}`;

/** What a running command has: its home, its daemon and its output. */
export class Context extends Output {
  /** What `--home` said. */
  folder: string | undefined;
  /** The session that the command is about, if it takes one. */
  address: string | undefined;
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
    const matches = await this.#startingWith(prefix);
    const [first, second] = matches;
    if (first === undefined || matches.includes(prefix)) return prefix;
    if (peer !== undefined && !offline) {
      // The peer may have this very id, and not have listed it yet.
      const exact = await host.call("row", { address: prefix }).catch((error) => {
        if (!hasCode(error, "not_found", "unreachable")) throw error;
      });
      if (exact) return prefix;
    }
    if (second === undefined) {
      this.address = first;
      return first;
    }
    throw new AfterseqError(
      "invalid",
      `"${prefix}" starts ${matches.length} addresses: ${some(matches)}. Give more of it.`,
    );
  }

  /** Refuses a peer that a command would write to, if there is none of that name. No session is at fault then. */
  async checkPeer(name: string): Promise<void> {
    if ((await (await this.connect()).call("peers", {})).some((peer) => peer.name === name)) return;
    throw new CommandError(`There is no peer "${name}". \`afterseq peer ls\` lists them.`);
  }

  /** The rescued copies that this machine keeps of the session at `address`. */
  async rescuedCopies(address: string): Promise<Row[]> {
    if (splitAddress(address).peer === undefined) return [];
    const rows = await (await this.connect()).call("list", { prefix: `${rescuedPeer}/` });
    return rows.filter(({ rescued }) => rescued?.from === address);
  }

  noteRescued(copies: Row[]): void {
    for (const { address, rescued } of copies) {
      if (rescued)
        this.note(`A rescued copy of ${rescued.from} remains, as ${address} (${rescueWords[rescued.reason]}).`);
    }
  }

  /** After a failure to find the command's session, says what this machine has that may have been meant. */
  async suggest(error: unknown): Promise<void> {
    const { address } = this;
    if (address === undefined || !hasCode(error, "not_found", "unreachable") || error instanceof DaemonLost) return;
    const matches = await this.#startingWith(address);
    if (matches.includes(address)) return;
    if (matches.length > 0) this.note(`This command takes a whole address, such as ${some(matches)}`);
    this.noteRescued(await this.rescuedCopies(address));
  }

  async #startingWith(prefix: string): Promise<string[]> {
    const { peer } = splitAddress(prefix);
    const rows = await (await this.connect()).call("list", { prefix });
    return rows.map(({ address }) => address).filter((address) => splitAddress(address).peer === peer);
  }

  async close(): Promise<void> {
    this.progress();
    await (await this.#connecting?.catch(() => undefined))?.close();
  }
}
