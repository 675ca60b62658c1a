import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pace } from "./pace.ts";

/** Keeps the thread busy until `work` is done, and gives how long that took. */
async function besideLoad(work) {
  const start = performance.now();
  let done = false;
  void work.then(() => {
    done = true;
  });
  while (!done) await setImmediate();
  return performance.now() - start;
}

test("background work stands back while the thread is busy, and is not starved", async () => {
  expect(await besideLoad(new Pace().pause())).toBeGreaterThan(1000);
});

test("a question ends the rest at once", async () => {
  const pace = new Pace();
  const resting = pace.pause().then(() => "ended");
  const next = () => Promise.race([resting, setImmediate("resting")]);
  expect(await pace.hurry(next)).toBe("ended");
});
