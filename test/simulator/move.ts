import { moveSession } from "#journal";
import type { HostMachine } from "./host-machine.ts";
import type { Simulation } from "./simulation.ts";

/** Moves a session, and repeats that through every crash and full disk at either end until it is finished. */
export function move(sim: Simulation, from: HostMachine, to: HostMachine, id: string) {
  const { world, checker } = sim;
  const session = from.sessions.get(id);
  const free = (host) => host.journal && !host.changing.has(id);
  if (!session || session.pending || session.damaged || to.sessions.has(id) || !free(from) || !free(to)) return false;
  let attempts = 0;
  const attempt = async () => {
    const mine = ++attempts;
    if (!from.journal || !to.journal) return;
    try {
      await moveSession({ from: from.journal, address: id, to: to.journal });
      if (mine !== attempts) return;
      from.sessions.delete(id);
      world.count("moved", `${from.name}/${id} to ${to.name}`);
    } catch (error) {
      // An attempt that a crash has cut off from one host may still be talking to the other.
      if (mine !== attempts) return;
      if (error.code === "storage" || error.message.includes("try again"))
        return void world.after(300, () => mine === attempts && world.spawn(attempt));
      // After a restore anywhere, a session can be on two hosts, and the target may have had it before.
      if (error.code !== "conflict" || !sim.hosts.some(({ name }) => checker.isDisturbed(name))) throw error;
      to.sessions.delete(id);
    }
    for (const host of [from, to]) {
      host.changing.delete(id);
      host.moves -= 1;
    }
  };
  for (const host of [from, to]) {
    checker.disturb(`${host.name}/${id}`);
    host.changing.set(id, attempt);
    host.moves += 1;
  }
  to.sessions.set(id, { ...session });
  world.spawn(attempt);
}
