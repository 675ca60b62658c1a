import * as v from "valibot";
import type { Mux } from "#client";
import { messageOf, PeerSetting, parse, parseLink } from "#core";
import type { Home } from "../home/home.ts";
import type { Settings } from "../home/settings.ts";
import type { Feature } from "./feature.ts";

/** The peers that a home remembers, kept in step with its mux. */
export class Peers {
  readonly feature: Feature;
  readonly #mux: Mux;
  readonly #settings: Settings<PeerSetting[]>;

  constructor(home: Home, mux: Mux, log: (message: string) => void) {
    this.#mux = mux;
    this.#settings = home.settings("peers", v.array(PeerSetting), []);
    for (const setting of this.#settings.value) {
      try {
        mux.addPeer(setting.name, { link: setting.link, insecureHttp: setting.insecureHttp });
      } catch (error) {
        log(`Peer ${setting.name} is not dialled: ${messageOf(error)}`);
      }
    }
    this.feature = { localCalls: { "peer.add": (setting) => this.add(setting).then(() => null) } };
  }

  async add(given: PeerSetting): Promise<void> {
    const setting = parse(PeerSetting, given, "peer");
    parseLink(setting.link ?? "", { insecureHttp: setting.insecureHttp ?? false });
    await this.#settings.update((all) => [...all.filter(({ name }) => name !== setting.name), setting]);
    this.#mux.addPeer(setting.name, { link: setting.link, insecureHttp: setting.insecureHttp });
  }
}
