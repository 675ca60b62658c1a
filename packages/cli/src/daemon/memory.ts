import { performance } from "node:perf_hooks";
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from "node:v8";
import { collectGarbage } from "#agents";

const checkMs = 4000;
const busyShare = 0.05;
const smallYoungBytes = 8 * 1024 * 1024;
/** V8 shrinks a heap only when it has seen little allocation between collections, so the first is not enough. */
const maxCollections = 3;

/** A small heap may grow by about this much between full collections, or a busy daemon would make several a second. */
const slackBytes = 32 * 1024 * 1024;

/** The default lets a heap reach four times what is in use. */
function limitGrowth(): void {
  const percent = Math.round((100 * slackBytes) / getHeapStatistics().used_heap_size);
  setFlagsFromString(`--heap-growing-percent=${Math.min(Math.max(percent, 25), 150)}`);
}

/** Keeps this process's heap near what it uses, which V8 does not do by itself where memory is plentiful. */
export function keepHeapSmall(): void {
  limitGrowth();
  // By default the room for young objects doubles step by step, and a burst is half over before it has enough.
  setFlagsFromString("--semi-space-growth-factor=16");
  let before = performance.eventLoopUtilization();
  let collections = 0;
  // After a burst, V8 keeps 32 MiB for young objects, and an idle process never makes the collection that would free it.
  const check = (): void => {
    const now = performance.eventLoopUtilization();
    const { utilization } = performance.eventLoopUtilization(now, before);
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space")?.space_size ?? 0;
    before = now;
    if (utilization > busyShare) {
      limitGrowth();
      collections = 0;
    } else if (young > smallYoungBytes && collections++ < maxCollections) {
      collectGarbage();
    }
  };
  setInterval(check, checkMs).unref();
}
