import { once } from "node:events";
import type { Home } from "../home/home.ts";
import { reachDaemon } from "../home/launch.ts";

/** The link starts after this. What a login shell prints before it is ignored. */
export const bridgeMark = "\n\0afterseq link\n";

/** Joins stdio to the home's daemon, until either side ends. With no token, that reaches its own sessions only. */
export async function bridge(home: Home): Promise<void> {
  const socket = await reachDaemon(home);
  process.stdout.write(bridgeMark);
  process.stdin.pipe(socket).pipe(process.stdout, { end: false });
  await once(socket, "close").catch(() => {});
  process.stdin.destroy();
}
