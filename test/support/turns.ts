import { spawnSync } from "node:child_process";
import { expect } from "vitest";
import { Transcript, textOf } from "#core";
import { readAll } from "./scratch.ts";

export const eventsOf = async (session, type?: string) =>
  (await readAll(session)).map(({ event }) => event).filter((event) => type === undefined || event.type === type);

/** Each message of the agent's, whole. */
export const repliesOf = async (session) =>
  new Transcript(await readAll(session)).items.filter(({ role }) => role === "agent").map((m) => textOf(m.content));

/** Waits until `count` turns have ended, and gives their `prompt.completed` events. */
export async function ended(session, count = 1) {
  await expect.poll(async () => (await eventsOf(session, "prompt.completed")).length).toBeGreaterThanOrEqual(count);
  return eventsOf(session, "prompt.completed");
}

/** Waits for an open request, other than `except`. */
export async function requested(host, address: string, except?: string) {
  const find = async () => (await host.call("row", { address })).requests.find((r) => r.requestId !== except);
  await expect.poll(find).toBeDefined();
  return find();
}

/** A process that has ended and that nothing has reaped, as happens in containers, does not count. */
export function isRunning(pid: number) {
  const { stdout, error } = spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" });
  if (error) throw error;
  return /^\s*[^Z\s]/.test(stdout);
}
