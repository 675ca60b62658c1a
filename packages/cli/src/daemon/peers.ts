import PQueue from "p-queue";
import * as v from "valibot";
import type { Mux, PeerOptions } from "#client";
import { AfterseqError, messageOf, PeerSetting, type PeerStatus, parse, parseLink } from "#core";
import type { Home } from "../home/home.ts";
import type { Settings } from "../home/settings.ts";
import { execPeer } from "../machines/exec.ts";
import { probeCommand, wakeCommand } from "../machines/shell.ts";
import { isSshLink, sshPeer } from "../machines/ssh.ts";
import type { Feature } from "./feature.ts";

function routeTo({ link, exec, insecureHttp = false }: PeerSetting): PeerOptions {
  if (exec !== undefined && link === undefined) return execPeer(exec);
  if (exec !== undefined || link === undefined) {
    throw new AfterseqError("invalid", "A peer takes either a LINK or --exec CMD.");
  }
  if (isSshLink(link)) return sshPeer(link);
  if (!/^\s*https?:/i.test(link)) {
    throw new AfterseqError(
      "invalid",
      "That is not a link. Give ssh://user@host, or the link that `afterseq serve` prints there.",
    );
  }
  parseLink(link, { insecureHttp });
  return { link, insecureHttp };
}

function targetOf(setting: PeerSetting): PeerOptions {
  const { wake, probe, idleMs } = setting;
  return {
    ...routeTo(setting),
    wake: wake ? wakeCommand(wake) : undefined,
    probe: probe ? probeCommand(probe) : undefined,
    idleMs: idleMs || undefined,
  };
}

/** The peers that a home remembers, kept in step with its mux. */
export class Peers {
  readonly feature: Feature;
  readonly #mux: Mux;
  readonly #settings: Settings<PeerSetting[]>;
  readonly #changes = new PQueue({ concurrency: 1 });

  constructor(home: Home, mux: Mux, log: (message: string) => void) {
    this.#mux = mux;
    this.#settings = home.settings("peers", v.array(PeerSetting), []);
    for (const setting of this.#settings.value) {
      try {
        mux.addPeer(setting.name, targetOf(setting));
      } catch (error) {
        log(`Peer ${setting.name} is not dialled: ${messageOf(error)}`);
      }
    }
    const addAndTry = (setting: PeerSetting): Promise<PeerStatus> =>
      this.add(setting).then(() => this.#whenTried(setting.name));
    this.feature = {
      localCalls: { "peer.add": addAndTry },
      calls: {
        "peer.add"(setting) {
          const { link = "", exec, wake, probe } = setting;
          if (!(exec || wake || probe || isSshLink(link))) return addAndTry(setting);
          throw new AfterseqError("forbidden", "A peer that runs a command can be added only on the daemon's machine.");
        },
        "peer.remove": ({ name, purge = false }) => this.#remove(name, purge).then(() => null),
        "peer.settings": () =>
          this.#settings.value.map((setting) => ({ ...setting, link: setting.link?.replace(/#.*/s, "") })),
      },
    };
  }

  /** A peer of that name keeps its copies, and whatever is not given of its link, wake, probe and idle time. */
  add(input: PeerSetting): Promise<void> {
    return this.#changes.add(async () => {
      const given = parse(PeerSetting, input, "peer");
      const old = this.#settings.value.find(({ name }) => name === given.name);
      const setting = {
        ...(given.link === undefined && given.exec === undefined && old ? old : given),
        wake: (given.wake ?? old?.wake) || undefined,
        probe: (given.probe ?? old?.probe) || undefined,
        idleMs: (given.idleMs ?? old?.idleMs) || undefined,
      };
      const target = targetOf(setting);
      await this.#settings.update((all) => [...all.filter((each) => each !== old), setting]);
      this.#mux.addPeer(setting.name, target);
    });
  }

  #remove(name: string, purge: boolean): Promise<void> {
    return this.#changes.add(async () => {
      // The mux goes first, as it may refuse. One whose setting could not be used is not in the mux.
      const onlySet = !this.#statusOf(name) && this.#settings.value.some((each) => each.name === name);
      if (!onlySet) await this.#mux.removePeer(name, { purge });
      await this.#settings.update((all) => all.filter((each) => each.name !== name));
    });
  }

  #statusOf(name: string): PeerStatus | undefined {
    return this.#mux
      .peers()
      .getSnapshot()
      .find((peer) => peer.name === name);
  }

  /** The peer's state once its dial has gone one way or the other. */
  #whenTried(name: string): Promise<PeerStatus> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const status = this.#statusOf(name);
        if (status?.state === "connecting") return;
        cancel();
        if (status) resolve(status);
        else reject(new AfterseqError("conflict", `Peer "${name}" was removed meanwhile.`));
      };
      const cancel = this.#mux.peers().subscribe(check);
      check();
    });
  }
}
