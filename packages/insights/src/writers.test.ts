import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Writers } from "./writers.ts";

test("work that runs alone overlaps no other, even work that fails", async () => {
  const writers = new Writers();
  const steps: string[] = [];
  const work = (name: string) => async () => {
    steps.push(`+${name}`);
    await setImmediate();
    steps.push(`-${name}`);
    throw new Error(name);
  };
  const outcomes = Promise.allSettled([
    writers.shared(work("a")),
    writers.shared(work("b")),
    writers.alone(work("c")),
    writers.alone(work("d")),
    writers.shared(work("e")),
  ]);
  await writers.idle();
  expect(steps.join(" ")).toBe("+a +b -a -b +c -c +d -d +e -e");
  expect((await outcomes).map(({ reason }) => reason.message)).toEqual(["a", "b", "c", "d", "e"]);
});
