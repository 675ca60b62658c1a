import { performance } from "node:perf_hooks";
import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Pace } from "./pace.ts";

test("work that runs side by side shares one slice of each turn of the event loop", async () => {
  // The clock moves by a millisecond for each piece of work, and not otherwise.
  let pieces = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => pieces);
  onTestFinished(() => clock.mockRestore());
  const pace = new Pace();
  const work = async () => {
    for (let i = 0; i < 50; i++, pieces++) await pace.pause();
  };
  const all = Promise.all(Array.from({ length: 16 }, () => pace.hurry(work)));
  let mostInTurn = 0;
  while (pieces < 16 * 50) {
    const before = pieces;
    await setImmediate();
    mostInTurn = Math.max(mostInTurn, pieces - before);
  }
  await all;
  // The slice, and a piece that each had begun when it ended.
  expect(mostInTurn).toBeLessThanOrEqual(5 + 16);
});
