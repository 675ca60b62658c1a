import type { Environment } from "#agents";
import { daemonFile } from "../home/daemon-file.ts";
import type { Daemon } from "./feature.ts";

/** For an agent or a launcher: the daemon's environment, without whatever would open its port or its database, under any name. */
export function environment({ home, authenticate }: Daemon, path: string | undefined): Environment {
  const { options, ownerToken, linkToken } = daemonFile(home).value ?? {};
  const db = options?.db;
  const kept = Object.entries(process.env).filter(([name, value = ""]) => {
    if (db !== undefined && (value.includes(db) || name === "PGPASSWORD")) return false;
    if ([ownerToken, linkToken].some((token) => token !== undefined && value.includes(token))) return false;
    return !value.match(/[0-9a-f]{48}/g)?.some((token) => authenticate(token));
  });
  return { ...Object.fromEntries(kept), ...(path !== undefined && { PATH: path }) };
}
