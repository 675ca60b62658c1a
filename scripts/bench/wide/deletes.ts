import { setTimeout as sleep } from "node:timers/promises";
import { chosen, type Rig } from "./rig.ts";

/** Ends with few sessions left, so it comes last. */
export async function deletes({ time, command, home, sessions }: Rig) {
  const owner = await home.connect();
  const beside = "socket: delete a short chat while a long one is indexed";
  if (chosen.test(beside)) {
    await home.ok(["fork", "long", "unread"]);
    const indexing = owner.call("search", { text: "step7x", address: "unread" });
    await sleep(20);
    await time(beside, async () => (await owner.session("chat-1")).remove(), undefined, { once: true });
    await indexing;
  }
  if (chosen.test("command: rm")) await command("rm long --yes", /^/, { once: true });

  if (!chosen.test("command: retention")) return;
  await command("retention set --idle 90d", /Deleted 0 sessions/, { once: true });
  await command("retention ls", /90d/);
  const bound = (kept: number) => ({ once: true, more: () => [String(kept)] });
  const listed = (await owner.list()).length;
  await command("retention set --max-sessions", /Deleted 1 session\./, bound(listed - 1));
  const deleted = new RegExp(`"deleted":${sessions / 2}\\b`);
  await command("retention set --json --max-sessions", deleted, bound(listed - 1 - sessions / 2));
  await command("retention rm", /Removed/, { once: true });
}
