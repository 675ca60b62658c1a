import type { Subscribable } from "afterseq/client";
import { Value } from "./value.ts";

/** Whether a newer pane than this one is installed, and a reload away. */
export const outdated = new Value(false);

/** Has the service worker keep the shell. An upgraded daemon has restarted, so each new link looks for an update. */
export function keepShell(linked: Subscribable<boolean>): void {
  // Browsers offer it on https and loopback only.
  if (!("serviceWorker" in navigator)) return;
  const workers = navigator.serviceWorker;
  let controlled = workers.controller !== null;
  workers.addEventListener("controllerchange", () => {
    outdated.set(controlled);
    controlled = true;
  });
  const update = (): void => {
    workers
      .register("service-worker.js")
      .then((registration) => registration.update())
      // With the daemon gone, the shell that is kept will do.
      .catch(() => {});
  };
  update();
  linked.subscribe(update);
}
