// npm run simulate -- [--count N] [--from SEED] [--jobs N] runs many seeds. --seed SEED replays one, with a trace.

import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { simulate } from "../test/simulator/simulation.ts";

const text = { type: "string" } as const;
const { values } = parseArgs({ options: { seed: text, from: text, count: text, jobs: text } });
const [from, count, jobs] = [values.from ?? 1, values.count ?? 10_000, values.jobs ?? availableParallelism()].map(
  Number,
);
const maxFailures = 10;

function add(total, tally) {
  for (const [what, times] of Object.entries(tally)) total[what] = (total[what] ?? 0) + times;
  return total;
}

async function runSeeds() {
  const total = { "seeds passed": 0, "seeds failed": 0 };
  for (let seed = from; seed < from + count && total["seeds failed"] < maxFailures; seed++) {
    try {
      add(total, { ...(await simulate(seed)), "seeds passed": 1 });
    } catch (error) {
      console.error(error.message.slice(0, 1500));
      total["seeds failed"] += 1;
    }
  }
  return total;
}

async function runJob(job: number) {
  const [first, next] = [job, job + 1].map((index) => from + Math.floor((count * index) / jobs));
  const child = fork(import.meta.filename, [`--from=${first}`, `--count=${next - first}`]);
  const died = once(child, "exit").then(() => [{ "seeds failed": 1 }]);
  return (await Promise.race([once(child, "message"), died]))[0];
}

if (values.seed) {
  await simulate(Number(values.seed), console.log);
} else if (process.send) {
  process.send(await runSeeds(), () => process.disconnect());
} else {
  const total = (await Promise.all(Array.from({ length: jobs }, (_, job) => runJob(job)))).reduce(add, {});
  for (const [what, times] of Object.entries(total).sort()) console.log(String(times).padStart(10), what);
  process.exitCode = total["seeds failed"] > 0 ? 1 : 0;
}
