// Faults at real processes and real disks: npm run faults -- [NAME…] [--rounds N] [--seed N]

import { parseArgs } from "node:util";
import { damageCopies, damageJournal } from "./damage.ts";
import { fullDisk } from "./full-disk.ts";
import { killClient, killHost } from "./kills.ts";
import { load } from "./load.ts";
import { syncOrder } from "./sync-order.ts";
import { runTrial } from "./trial.ts";
import { twoDaemons } from "./two-daemons.ts";

/** Each with its usual number of rounds. */
const trials = {
  "kill-host": [killHost, 1000],
  "kill-client": [killClient, 1000],
  "sync-order": [syncOrder, 1000],
  "full-disk": [fullDisk, 30],
  "damage-journal": [damageJournal, 1000],
  "damage-copies": [damageCopies, 1000],
  "two-daemons": [twoDaemons, 10],
  // Its rounds are seconds.
  load: [load, 600],
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string" }, seed: { type: "string", default: "1" } },
});
const numbers = Object.values(values).every((text) => /^[1-9]\d*$/.test(text));
if (!numbers || !positionals.every((name) => Object.hasOwn(trials, name))) {
  console.error(`Usage: npm run faults -- [${Object.keys(trials).join("|")}]… [--rounds N] [--seed N]`);
  process.exit(2);
}

for (const name of positionals.length > 0 ? positionals : Object.keys(trials)) {
  const [body, usualRounds] = trials[name];
  const rounds = Number(values.rounds ?? usualRounds);
  const { counts, failures } = await runTrial(body, rounds, Number(values.seed));
  const { lost, acknowledged, ...others } = counts;
  const format = (count: number) => count.toLocaleString("en");
  console.log(`${name}, ${format(rounds)} rounds: ${failures.length === 0 ? "passed" : "FAILED"}`);
  if (acknowledged)
    console.log(`  ${lost === undefined ? "" : `${format(lost)} lost / `}${format(acknowledged)} acknowledged`);
  for (const [what, count] of Object.entries(others)) console.log(`  ${format(count)} ${what}`);
  for (const failure of failures.slice(0, 20)) console.log(`  ! ${failure}`);
  if (failures.length > 0) process.exitCode = 1;
}
