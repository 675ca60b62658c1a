import * as v from "valibot";
import type { Home } from "./home.ts";
import type { Settings } from "./settings.ts";

const DaemonOptions = v.object({
  port: v.optional(v.number()),
  bind: v.optional(v.string()),
  publicUrl: v.optional(v.string()),
  allowOrigins: v.optional(v.array(v.string())),
  insecureHttp: v.optional(v.boolean()),
  /** May hold a password, so it is never printed. */
  db: v.optional(v.string()),
});
/** What `serve` was told, which the next start takes up. */
export type DaemonOptions = v.InferOutput<typeof DaemonOptions>;

const Token = v.pipe(v.string(), v.minLength(16, "a token has at least 16 characters"));

const DaemonFile = v.object({
  /** Reaches everything. It is never printed. */
  ownerToken: Token,
  /** In the link that `serve` prints. Reaches this host's own sessions. */
  linkToken: Token,
  options: DaemonOptions,
  /** Of the last daemon to start. True only while the home's socket accepts, and never used to send a signal. */
  pid: v.number(),
  url: v.string(),
});
type DaemonFile = v.InferOutput<typeof DaemonFile>;

/** Null until a daemon has run in this home. */
export function daemonFile(home: Home): Settings<DaemonFile | null> {
  return home.settings("daemon", v.nullable(DaemonFile), null);
}

/** Names the daemon that is known to be running, for a message. */
export function describeDaemon(home: Home): string {
  const { value } = daemonFile(home);
  return value ? `pid ${value.pid}, ${value.url}` : "pid unknown";
}
