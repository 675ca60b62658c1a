import { spawnSync } from "node:child_process";
import { closeSync, openSync, renameSync } from "node:fs";
import { join } from "node:path";
import { bin } from "../../../test/support/cli.ts";
import { chosen, type Rig } from "./rig.ts";

/** The long chat's export, into a home that lacks it and into the one that has it. */
export async function imports(rig: Rig) {
  if (!chosen.test("command: import")) return;
  const { command, serve, home, laptop, records } = rig;
  const path = join(laptop.root, "exported.jsonl");
  const file = openSync(path, "w");
  spawnSync(process.execPath, [bin, "export", "long"], { env: home.env, stdio: ["ignore", file, "inherit"] });
  closeSync(file);
  await serve(laptop);
  await command("import exported.jsonl", new RegExp(`exported +\\+${records} `), { at: laptop, once: true });
  await command("import exported.jsonl --json", /"records":0/, { at: laptop });
  await laptop.ok(["rm", "exported", "--yes"]);
  await laptop.kill("SIGTERM");
  rig.worker = home.daemon.pid;
  renameSync(path, join(home.root, "long.jsonl"));
  await command("import long.jsonl --json", /"address":"long".*"records":0/, { once: true });
  await command("import long.jsonl --follow --json", /"address":"long".*"records":0/, { once: true });
  await command("follow ls", /long\.jsonl +1/);
  await command("follow rm long.jsonl", /No longer following/, { once: true });
}
