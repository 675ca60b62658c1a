import { move } from "./move.ts";
import type { Simulation } from "./simulation.ts";

interface Action {
  name: string;
  weight: number;
  fault?: boolean;
  /** Only where hosts have an agent. */
  agent?: boolean;
  /** False if it could not be done just now. */
  run(sim: Simulation): unknown;
}

const diceOf = (sim: Simulation) => sim.world.dice;
const anyId = (sim: Simulation) => diceOf(sim).pick(sim.ids);
const anyAddress = (sim: Simulation) => `${diceOf(sim).pick(sim.hosts).name}/${anyId(sim)}`;
const downMs = (sim: Simulation) => diceOf(sim).pick([0, 0, 20, 300, 2000]);

function onHost(run: (host, sim: Simulation) => unknown) {
  return (sim: Simulation) => {
    const host = diceOf(sim).pick(sim.hosts);
    return !host.process.asleep && run(host, sim);
  };
}

function onClient(run: (client, sim: Simulation) => unknown) {
  return (sim: Simulation) => {
    const client = diceOf(sim).pick(sim.clients);
    return client.running && run(client, sim);
  };
}

/** Mostly short; now and then text that msgpack would alter, or too big and too random for a tiny copy. */
function anyText(sim: Simulation) {
  const dice = diceOf(sim);
  if (dice.chance(0.02)) return Array.from({ length: 300 }, () => dice.int(0, 46_655).toString(36)).join("");
  return dice.chance(0.05) ? "half an emoji \ud83d" : "text";
}

function restore(sim: Simulation, host, image) {
  if (!image || host.moves > 0) return false;
  host.restore(image, downMs(sim));
}

function imageOf(sim: Simulation, wanted: (image) => boolean) {
  return diceOf(sim).pick(sim.images.filter(wanted));
}

function fillDisk(machine, sim: Simulation) {
  const { disk } = machine;
  disk.full = true;
  sim.world.after(diceOf(sim).pick([5, 200, 2500]), () => {
    disk.full = false;
  });
}

/** A step of the wall clock while the process is running. */
function stepClock({ process }, sim: Simulation) {
  process.skewMs += diceOf(sim).pick([-11 * 3_600_000, -3000, 3000, 3_600_000]);
}

function ignoreRefusal(error) {
  if (!error.code || error.code === "internal") throw error;
}

export const actions: Action[] = [
  {
    name: "move",
    weight: 25,
    fault: true,
    run: onHost((host, sim) => move(sim, host, diceOf(sim).pick(sim.hosts), anyId(sim))),
  },
  {
    name: "prompt",
    weight: 20,
    agent: true,
    run: onClient((client, sim) => sim.prompts.send(client, diceOf(sim).pick(sim.hosts))),
  },
  {
    name: "answer",
    weight: 8,
    agent: true,
    run: onClient(({ mux }, sim) => sim.prompts.answer(mux, mux.rows().getSnapshot())),
  },
  { name: "review a held prompt", weight: 4, agent: true, run: onClient((client, sim) => sim.prompts.review(client)) },
  {
    name: "agent's chat recreated",
    weight: 1,
    agent: true,
    fault: true,
    run: onHost((host) => host.recreateAgentChat()),
  },
  {
    name: "a day passes",
    weight: 1,
    agent: true,
    fault: true,
    run: onClient(({ process }, sim) => {
      process.skewMs += 25 * 3_600_000;
      sim.prompts.aged = true;
    }),
  },
  {
    name: "create",
    weight: 5,
    run: onHost((host, sim) => {
      const id = anyId(sim);
      // A session can only move to a host that has none of its id.
      if (sim.moves && sim.hosts.some(({ sessions }) => sessions.has(id)) && diceOf(sim).chance(0.9)) return false;
      host.create(id);
    }),
  },
  {
    name: "append",
    weight: 24,
    run: onHost((host, sim) =>
      host.append(anyId(sim), diceOf(sim).pick([1, 1, 1, 1, 2, 3, 7, 30]), () => anyText(sim)),
    ),
  },
  { name: "view", weight: 8, run: onClient((client, sim) => client.toggleView(anyAddress(sim))) },
  { name: "load older", weight: 2, run: onClient((client) => client.loadOlder()) },
  { name: "tail", weight: 2, run: onClient((client, sim) => client.tail(anyAddress(sim))) },
  { name: "snapshot", weight: 2, run: onClient((client, sim) => client.snapshot(anyAddress(sim))) },
  { name: "sync", weight: 4, run: onClient((client, sim) => client.sync(diceOf(sim).pick(sim.hosts))) },
  {
    name: "image",
    weight: 5,
    run: onHost((host, sim) => {
      const image = host.image(diceOf(sim).chance(0.5));
      return image !== undefined && sim.images.push(image);
    }),
  },
  {
    name: "pin",
    weight: 2,
    fault: true,
    run: onClient(({ mux }, sim) =>
      sim.world.spawn(() => mux[diceOf(sim).pick(["pin", "pin", "unpin"])](anyAddress(sim)).catch(ignoreRefusal)),
    ),
  },
  {
    name: "delete",
    weight: 3,
    fault: true,
    run: onHost((host, sim) => host.remove(anyId(sim), diceOf(sim).chance(0.7))),
  },
  {
    name: "host crash",
    weight: 3,
    fault: true,
    run: onHost((host, sim) => host.crash(diceOf(sim).chance(0.2), downMs(sim))),
  },
  {
    name: "client crash",
    weight: 3,
    fault: true,
    run: onClient((client, sim) => client.crash(diceOf(sim).chance(0.2), downMs(sim))),
  },
  {
    name: "restore from a disk image",
    weight: 3,
    fault: true,
    run: onHost((host, sim) =>
      restore(
        sim,
        host,
        imageOf(sim, (image) => image.host === host.name && image.seed === undefined),
      ),
    ),
  },
  {
    name: "restore from a memory image",
    weight: 2,
    fault: true,
    run: onHost((host, sim) =>
      restore(
        sim,
        host,
        imageOf(sim, (image) => image.host === host.name && image.seed !== undefined),
      ),
    ),
  },
  {
    name: "clone",
    weight: 2,
    fault: true,
    run: onHost((host, sim) =>
      restore(
        sim,
        host,
        imageOf(sim, (image) => image.host !== host.name),
      ),
    ),
  },
  {
    name: "wipe",
    weight: 1,
    fault: true,
    run: onHost((host, sim) => restore(sim, host, { sessions: new Map(), disk: new Map() })),
  },
  { name: "host disk full", weight: 2, fault: true, run: onHost(fillDisk) },
  { name: "client disk full", weight: 2, fault: true, run: onClient(fillDisk) },
  { name: "journal damaged", weight: 2, fault: true, run: onHost((host) => host.rot()) },
  {
    name: "copy damaged",
    weight: 1,
    fault: true,
    run: onClient((client) => {
      if (!client.disk.rot("block/")) return false;
      client.lossy = client.setBack = true;
    }),
  },
  { name: "host clock step", weight: 1, fault: true, run: onHost(stepClock) },
  { name: "client clock step", weight: 1, fault: true, run: onClient(stepClock) },
  { name: "link cut", weight: 4, fault: true, run: ({ network }) => network.openSocket()?.cut() },
  {
    name: "link half open",
    weight: 1,
    fault: true,
    run({ network }) {
      const socket = network.openSocket();
      if (socket) socket.halfOpen = true;
      return socket !== undefined;
    },
  },
  {
    name: "link delay",
    weight: 2,
    fault: true,
    run(sim) {
      sim.network.maxDelayMs = diceOf(sim).pick([3, 40, 400, 1200]);
    },
  },
  {
    name: "host pause",
    weight: 1,
    fault: true,
    run: onHost(({ process }, sim) => process.sleep(diceOf(sim).pick([500, 8000]))),
  },
  {
    name: "client sleep",
    weight: 1,
    fault: true,
    run: onClient(({ process }, sim) => process.sleep(diceOf(sim).pick([500, 8000]))),
  },
  {
    // Long enough for anything that is wrongly called live to be caught.
    name: "long outage",
    weight: 1,
    fault: true,
    run(sim) {
      if (!diceOf(sim).chance(0.3)) return false;
      diceOf(sim)
        .pick([...sim.hosts, ...sim.clients])
        .process.sleep(45_000);
      sim.pauseMs = 45_001;
    },
  },
];
