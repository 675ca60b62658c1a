import type { Subscribable } from "afterseq/client";
import { Value } from "./value.ts";

/** Whether a newer pane than this one is installed, and a reload away. */
export const outdated = new Value(false);

// Browsers offer it on https and loopback only.
const workers = "serviceWorker" in navigator ? navigator.serviceWorker : undefined;
// From the start: loading the page has the browser look for an update too, which may take over before the store is open.
let controlled = Boolean(workers?.controller);
workers?.addEventListener("controllerchange", () => {
  outdated.set(controlled);
  controlled = true;
});

/** Has the service worker keep the shell. An upgraded daemon has restarted, so each new link looks for an update. */
export function keepShell(linked: Subscribable<boolean>): void {
  const update = (): void => {
    workers
      ?.register("service-worker.js")
      .then((registration) => registration.update())
      // With the daemon gone, the shell that is kept will do.
      .catch(() => {});
  };
  update();
  linked.subscribe(update);
}
