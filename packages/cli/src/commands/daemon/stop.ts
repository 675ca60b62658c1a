import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { connectHome, DaemonLost } from "../../home/connection.ts";
import { daemonFile } from "../../home/daemon-file.ts";
import type { Home } from "../../home/home.ts";
import { openSocket } from "../../home/socket.ts";

/** Ends the home's daemon, and resolves with its pid once it is gone; with null if none ran. It sends no signal. */
export async function stopDaemon(home: Home): Promise<number | null> {
  const socket = await openSocket(home);
  if (!socket) return null;
  const pid = daemonFile(home).value?.pid ?? null;
  const ended = new Promise((resolve) => socket.once("close", resolve));
  const host = await connectHome(home, socket);
  try {
    await host.call("stop", {}).catch((error) => {
      if (!(error instanceof DaemonLost)) throw error;
    });
    // The daemon leaves this link open until its process ends.
    await ended;
  } finally {
    await host.close();
  }
  for (let tries = 0; pid !== null && tries < 200 && isRunning(pid); tries++) await sleep(5);
  return pid;
}

function isRunning(pid: number): boolean {
  try {
    if (process.platform !== "linux") return process.kill(pid, 0);
    // One that has ended stays listed, as Z, until its parent collects it.
    return !/\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
