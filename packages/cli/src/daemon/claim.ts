import { setTimeout as sleep } from "node:timers/promises";
import { type Mux, openMux } from "#client";
import { AfterseqError, hasCode } from "#core";
import { describeDaemon } from "../home/daemon-file.ts";
import type { Home } from "../home/home.ts";
import { openSocket } from "../home/socket.ts";

/** How long another daemon is given to finish starting or stopping. */
const patienceMs = 30_000;

/**
 * Takes a home by opening its copies, whose lock the system frees however a process ends. Fails with `exists` if
 * another daemon has it.
 */
export async function claim(home: Home): Promise<Mux> {
  home.prepare();
  for (const deadline = performance.now() + patienceMs; ; await sleep(50)) {
    const holder = await openSocket(home);
    if (holder) {
      holder.destroy();
      const message = `A daemon already runs in ${home.folder} (${describeDaemon(home)}). \`afterseq stop\` ends it.`;
      throw new AfterseqError("exists", message);
    }
    try {
      return await openMux({ path: home.path("copies") });
    } catch (error) {
      if (!hasCode(error, "locked") || performance.now() > deadline) throw error;
    }
  }
}
