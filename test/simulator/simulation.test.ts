import "./small-limits.ts";
import { expect, test } from "vitest";
import { actions } from "./actions.ts";
import { simulate } from "./simulation.ts";

const outcomes = [
  "appended",
  "deleted",
  "moved",
  "recreated",
  "rescued as diverged",
  "rescued as unknown",
  "rescued as damaged",
  "write failed",
  "write repeated",
  "unsynced write lost",
  "tiny bounds",
  "copy cut by a bound",
  "stub kept",
  "view jumped",
  "live",
  "live over two hops",
  "synced",
  "tail ended with its history",
  "prompt accepted",
  "prompt queued",
  "prompt held",
  "turn interrupted",
  "request answered",
  "answer refused",
];

test("600 seeds keep every rule and converge, and between them meet every fault and verdict", {
  timeout: 240_000,
}, async () => {
  const seen = new Set();
  for (let seed = 1; seed <= 600; seed++) for (const what of Object.keys(await simulate(seed))) seen.add(what);
  expect([...actions.map(({ name }) => name), ...outcomes].filter((what) => !seen.has(what))).toEqual([]);
});

test("a seed replays exactly", async () => {
  for (let seed = 1; seed <= 10; seed++) {
    const traces = [[], []];
    for (const trace of traces) await simulate(seed, (line) => trace.push(line));
    expect(traces[1]).toEqual(traces[0]);
  }
});
