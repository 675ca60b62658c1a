// npm run bench [NAME…] runs each NAME.bench.ts here, or all of them, one at a time and each in its own process.

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";

const all = readdirSync(import.meta.dirname).flatMap((file) => /^(.+)\.bench\.ts$/.exec(file)?.[1] ?? []);
const names = process.argv.length > 2 ? process.argv.slice(2) : all;
const unknown = names.find((name) => !all.includes(name));
if (unknown) {
  console.error(`There is no benchmark "${unknown}". There are: ${all.join(", ")}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
for (const name of names) {
  console.log(`## ${name}\n`);
  const file = join(import.meta.dirname, `${name}.bench.ts`);
  if (spawnSync(process.execPath, ["--import", "tsx", file], { stdio: "inherit" }).status !== 0) process.exitCode = 1;
}
