import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Child, type Trial, until } from "./trial.ts";
import { Writers } from "./writers.ts";

/** A small tmpfs in a mount namespace of its own, which takes no privileges and ends with its processes. */
async function smallMount(folder: string) {
  const mount = 'mount -t tmpfs -o size=128m none "$0"';
  if (spawnSync("unshare", ["-Urm", "sh", "-c", mount, folder]).status !== 0) return undefined;
  const holder = new Child(["unshare", "-Urm", "sh", "-c", `${mount} && echo ready >&2 && read line <&3`, folder]);
  await until("the mount", () => holder.stderr);
  const { pid } = holder.process;
  const inside = `/proc/${pid}/root${folder}`;
  return {
    kind: "rounds on a small mount",
    wrapper: ["nsenter", `--target=${pid}`, "--user", "--mount", "--preserve-credentials"],
    fill(_: Child, leftBytes: number) {
      writeFileSync(join(inside, "filler"), "");
      // The host can take some of the space between the two calls.
      return until("the disk to fill", () => {
        const { bavail, bsize } = statfsSync(inside);
        return spawnSync("fallocate", ["-l", String(bavail * bsize - leftBytes), join(inside, "filler")]).status === 0;
      });
    },
    free: (_: Child) => rmSync(join(inside, "filler")),
    close: () => holder.kill(),
  };
}

const limitFiles = ({ process }: Child, bytes: number | string) =>
  execFileSync("prlimit", [`--pid=${process.pid}`, `--fsize=${bytes}:`]);

const sizeLimit = {
  kind: "rounds under a file size limit",
  wrapper: [],
  fill: (host: Child, leftBytes: number) => limitFiles(host, Math.min(leftBytes, 40_000)),
  free: (host: Child) => limitFiles(host, "unlimited"),
  close() {},
};

/** Fills the disk under a working host, so that a commit, a checkpoint or a compaction fails. Then gives space back. */
export async function fullDisk(trial: Trial, rounds: number) {
  const folder = join(trial.folder, "disk");
  mkdirSync(folder);
  const disk = (await smallMount(folder)) ?? sizeLimit;
  const path = join(folder, "journal");
  const writers = new Writers(trial);
  const start = async () => {
    const child = trial.start(disk.wrapper);
    await writers.join(await child.ask("host", { path }));
    return child;
  };
  const mustRefuse = async () => {
    const { code, message } = await writers.work();
    trial.check(code === "storage" && /space|too large/i.test(message), `A full disk gave ${code}: ${message}`);
    await writers.read();
  };
  try {
    let host = await start();
    for (let round = 0; round < rounds; round++) {
      const restarts = disk !== sizeLimit && round % 3 === 1;
      if (restarts) await host.ask("close").then(() => host.kill());
      await disk.fill(host, restarts ? 0 : 4096 * trial.below(100));
      if (restarts) {
        host = await start();
        trial.count("starts on a full disk");
      }
      await mustRefuse();
      if (disk !== sizeLimit && round % 3 === 2) {
        await host.kill();
        const starved = trial.start(disk.wrapper);
        const { code } = await starved.ask("host", { path }).catch((error) => error);
        trial.check(code === undefined || code === "storage", `Opening on a full disk gave ${code}.`);
        trial.count(`crashes on a full disk, after which it ${code ? "needed room to open" : "opened"}`);
        await starved.kill();
      }
      disk.free(host);
      if (host.process.signalCode) host = await start();
      // Nothing is sent that could prompt it: it must notice by itself.
      await until("writes to resume", async () => (await writers.host.call("meta", {})).error === null);
      await writers.settle();
      // LevelDB left to itself loses what follows a failed write, which shows only at the next open.
      await host.kill();
      host = await start();
      trial.count(disk.kind);
    }
    await writers.finish();
  } finally {
    await writers.host?.close();
    await disk.close();
  }
}
