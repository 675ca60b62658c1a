import type { Host } from "#core";
import { connectHome } from "../home/connection.ts";
import { Home } from "../home/home.ts";

/**
 * Connects to a home's daemon as the commands do, starting it if need be. The home is by default `AFTERSEQ_HOME`, or
 * else the platform's data folder.
 */
export async function connectDaemon({ home }: { home?: string | undefined } = {}): Promise<Host> {
  return connectHome(new Home(home));
}
