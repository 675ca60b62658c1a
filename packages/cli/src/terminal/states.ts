// The words and colours for the states of sessions and peers, the same in every command.

import type { PeerState, Rescue, Row, Status } from "#core";
import { colors } from "./colors.ts";
import { ago } from "./time.ts";

const { dim, green, red, yellow } = colors;

export const statusWords: Record<Status, string> = {
  idle: dim("idle"),
  running: green("running"),
  awaiting_approval: yellow("awaiting approval"),
  awaiting_question: yellow("awaiting an answer"),
  aborted: red("aborted"),
};

export const peerWords: Record<PeerState, string> = {
  connected: green("connected"),
  connecting: yellow("connecting"),
  idle: dim("idle"),
  paused: dim("paused"),
  waking: yellow("waking"),
  unreachable: red("out of reach"),
  unauthorized: red("unauthorized"),
  incompatible: red("incompatible"),
};

export const rescueWords: Record<Rescue["reason"], string> = {
  diverged: "its host has another history now",
  unknown: "its host has no trace of it",
  damaged: "its host's records are damaged",
  moved: "it moved to a host that is not known here",
  peer_removed: "its peer was removed",
  unconfirmed: "its host has yet to say what became of it",
};

export function freshnessWords({ freshness, syncedAt }: Pick<Row, "freshness" | "syncedAt">): string {
  if (freshness !== "stale") return freshness === "live" ? green("live") : yellow("syncing");
  return yellow(syncedAt === null ? "stale, never synced" : `stale, last synced ${ago(syncedAt)}`);
}
