// The real journal, server, link and mux over a simulated clock, network and disks, all driven by one seed.
// Faults are thrown at them while the checker watches every step. Then the faults stop, and everything must converge.

import "./small-limits.ts";
import { actions } from "./actions.ts";
import { Checker } from "./checker.ts";
import { ClientMachine } from "./client-machine.ts";
import { HostMachine } from "./host-machine.ts";
import { Network } from "./network.ts";
import { Prompts } from "./prompts.ts";
import { World } from "./world.ts";

/** Longer than a dead link takes to be noticed and the longest redial after it, over two hops. */
const convergeMs = 120_000;

export class Simulation {
  readonly world: World;
  readonly network: Network;
  readonly checker = new Checker();
  readonly ids: string[];
  readonly hosts: HostMachine[];
  readonly clients: ClientMachine[];
  readonly images = [];
  readonly remoteWriters: boolean;
  /** Whether sessions move. Then there are no clones, which have one host id between them. */
  readonly moves: boolean;
  readonly prompts: Prompts | undefined;
  /** An action sets this to have the world run on for a while after the next one. */
  pauseMs = 0;

  constructor(seed: number, trace?: (line: string) => void) {
    this.world = new World(seed, trace);
    this.network = new Network(this.world);
    const { dice } = this.world;
    this.remoteWriters = dice.chance(0.3);
    this.prompts = dice.chance(0.25) ? new Prompts(this) : undefined;
    this.ids = ["a", "b", "c"].slice(0, dice.int(1, 3));
    this.hosts = ["h1", "h2", "h3"]
      .slice(0, dice.pick([1, 1, 1, 2, 2, 2, 3]))
      .map((name) => new HostMachine(this, name));
    this.moves = this.hosts.length > 1 && dice.chance(0.35);
    this.clients = ["c1", "c2"].slice(0, dice.pick([1, 1, 2])).map((name) => new ClientMachine(this, name));
    if (dice.chance(0.35)) this.clients.push(new ClientMachine(this, "mirror", this.clients[0]));
    this.world.afterStep = () => {
      for (const host of this.hosts) host.noteHeads();
      for (const client of this.clients) client.check();
    };
  }

  async run() {
    const { world } = this;
    const { dice } = world;
    // Each seed leaves some faults out altogether, so that the others get deep into states that those would cut short.
    const offered = ({ name, fault, agent }) => {
      if (name === "move" || (name === "clone" && this.moves)) return name === "move" && this.moves;
      return (!agent || this.prompts) && (!fault || dice.chance(0.4));
    };
    const menu = actions.filter(offered).flatMap((action) => Array(action.weight).fill(action));
    for (const host of this.hosts.slice(0, this.moves ? 1 : undefined)) host.create("a");
    for (let steps = dice.chance(0.03) ? 200 : dice.int(15, 50); steps > 0; steps--) {
      await world.runFor(dice.pick([0, 0, 1, 2, 5, 10, 30, 150, 400]));
      const { pauseMs } = this;
      this.pauseMs = 0;
      const { name, run } = dice.pick(menu);
      if (run(this) !== false) world.count(name);
      if (pauseMs > 0) await world.runFor(pauseMs);
    }
    await this.#converge();
    if (this.prompts?.review(dice.pick(this.clients))) {
      world.count("review a held prompt");
      await this.#converge();
    }
    world.afterStep = () => {};
    if (this.prompts) await world.await("the audit", this.prompts.audit());
    for (const host of this.hosts) await world.await("the audit", host.audit());
    for (const client of this.clients.toReversed()) await world.await("the audit", client.audit());
    return world.tally;
  }

  async #converge() {
    const { world, hosts, clients } = this;
    world.count("faults stop");
    this.network.maxDelayMs = 3;
    for (const machine of [...hosts, ...clients]) {
      machine.disk.full = false;
      machine.process.wake();
    }
    const deadline = world.now + convergeMs;
    for (;;) {
      await world.runFor(250);
      // As `verify` tells a user to.
      for (const host of hosts) for (const [id, { damaged }] of host.sessions) if (damaged) host.remove(id, true);
      let lagging = hosts.some(({ busy }) => busy)
        ? "a host is busy"
        : clients.map((client) => client.lagging()).find(Boolean);
      if (this.prompts) lagging ??= await world.await("a look at the prompts", this.prompts.lagging());
      if (!lagging) return;
      if (world.now > deadline) throw new Error(`No convergence: ${lagging}`);
    }
  }
}

/** Runs one seed, and returns what happened in it. */
export async function simulate(seed: number, trace?: (line: string) => void) {
  try {
    return await new Simulation(seed, trace).run();
  } catch (cause) {
    throw new Error(`Seed ${seed} fails: ${cause.message}\nReplay it with: npm run simulate -- --seed ${seed}`, {
      cause,
    });
  }
}
