import type { CallOutput, Mux, OutboxItem, PeerStatus } from "afterseq/client";
import { browserStorage } from "./storage.ts";
import { Value } from "./value.ts";

type Grant = CallOutput<"grant">;

/** What the daemon says of itself. It is remembered, so that the pane looks the same with the daemon gone. */
interface DaemonFacts {
  /** Null until the daemon has said. */
  grant: Grant | null;
  peers: readonly PeerStatus[];
}

const refreshMs = 2000;
const scopes: readonly Grant["scope"][] = ["read", "prompt", "write", "owner"];

export function allows({ grant }: DaemonFacts, scope: Grant["scope"]): boolean {
  return scopes.indexOf(grant?.scope ?? "read") >= scopes.indexOf(scope);
}

/** The daemon that served the pane. */
export class Daemon {
  readonly linked = new Value(false);
  readonly facts = new Value<DaemonFacts>(JSON.parse(browserStorage.get("daemon") ?? '{"grant":null,"peers":[]}'));
  /** Every prompt that waits, with those whose chat is gone. */
  readonly outbox = new Value<readonly OutboxItem[]>([]);
  readonly #mux: Mux;

  constructor(mux: Mux) {
    this.#mux = mux;
    const follow = (): void => this.linked.set(mux.peers().getSnapshot()[0]?.state === "connected");
    mux.peers().subscribe(follow);
    this.linked.subscribe(() => void this.refresh());
    follow();
    setInterval(() => document.hidden || this.refresh(), refreshMs);
  }

  async refresh(): Promise<void> {
    if (!this.linked.getSnapshot()) return;
    try {
      const grant = await this.#mux.call("grant", {});
      const peers = grant.peers ? await this.#mux.call("peers", {}) : [];
      // The time that a connected peer was last heard moves with every heartbeat, and is not shown.
      const calm = peers.map((peer) => (peer.state === "connected" ? { ...peer, syncedAt: null } : peer));
      const facts = { grant, peers: calm };
      if (this.facts.setIfDifferent(facts)) browserStorage.set("daemon", JSON.stringify(facts));
      this.outbox.setIfDifferent(await this.#mux.call("outbox", {}));
    } catch {
      // The link has dropped, which the pane shows. The next link asks again.
    }
  }
}
