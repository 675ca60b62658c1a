import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

/** Waits until the machine has been idle for `calmMs`, so that no contender pays for another's background work. */
export async function quiet(calmMs = 200) {
  const busyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.sys + times.nice, 0);
  for (let [tries, calm] = [0, 0]; tries < 300 && calm < calmMs / 100; tries++) {
    const before = busyMs();
    await sleep(100);
    calm = busyMs() - before <= 30 ? calm + 1 : 0;
  }
}

export const median = (values: number[]) => quantile(values, 0.5);

export function quantile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export async function timeMs(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Runs the contenders in turn, round after round, so that a slow spell of the machine falls on all alike. */
export async function sideBySide(contenders: Record<string, () => Promise<number>>, rounds = 5) {
  const samples: Record<string, number[]> = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  // Round 0 warms up, and is not counted.
  for (let round = 0; round <= rounds; round++) {
    for (const [name, run] of Object.entries(contenders)) {
      const sample = await run();
      if (round > 0) samples[name].push(sample);
    }
  }
  return samples;
}

export const figure = (value: number) =>
  Number(value.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 4 });

/** The median, then the least and the most. */
export const spread = (samples: number[]) =>
  `${figure(median(samples))} (${figure(Math.min(...samples))} to ${figure(Math.max(...samples))})`;

/** Prints a Markdown table, as docs/performance.md has them. */
export function printTable(head: string[], rows: string[][]) {
  for (const row of [head, head.map(() => "---"), ...rows]) console.log(`| ${row.join(" | ")} |`);
  console.log();
}
