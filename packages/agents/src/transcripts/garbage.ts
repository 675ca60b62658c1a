import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

/** An append of this much text holds an event of megabytes, such as an image. */
export const hugeChars = 3 * 1024 * 1024;

let collect: (() => void) | undefined;

/**
 * A huge event is copied many times on its way to the disk, and V8 lets hundreds of megabytes of such copies pile up
 * before it looks at them. Collecting after each costs far less than the event did.
 */
export function collectGarbage(): void {
  if (!collect) {
    setFlagsFromString("--expose-gc");
    collect = runInNewContext("gc");
    setFlagsFromString("--no-expose-gc");
  }
  setImmediate(() => collect?.());
}
