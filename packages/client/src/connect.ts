import {
  type Attachment,
  type Cancel,
  failedAttachment,
  Host,
  type RowsUpdate,
  RowTable,
  type Runtime,
  type Source,
  systemRuntime,
} from "#core";
import type { Link } from "./link/link.ts";
import { Redialer } from "./link/redialer.ts";
import { resolveTarget, type Target } from "./link/target.ts";

/**
 * Connects to a host, and gives the methods that its journal has. It keeps no copies. If the link drops it is dialled
 * again: watches and following reads go on, and what was in flight fails with `unreachable`.
 */
export async function connect(target: Target, runtime: Runtime = systemRuntime): Promise<Host> {
  const redialer = new Redialer(runtime);
  redialer.start(resolveTarget(target));
  try {
    await redialer.withLink(() => {});
  } catch (error) {
    redialer.close();
    throw error;
  }
  const source: Source = {
    append: (request) => redialer.withLink((link) => link.append(request)),
    page: (request) => redialer.withLink((link) => link.page(request)),
    call: (name, input) => redialer.withLink((link) => link.call(name, input)),
    attach: (request, wake) => deferredAttachment(redialer.withLink((link) => link.attach(request, wake))),
    watch: (listener) => watchAcrossLinks(redialer, listener, runtime),
  };
  return new Host(source, () => redialer.close(), runtime);
}

/** An attachment that is still being opened. */
export function deferredAttachment(opening: Promise<Attachment>): Attachment {
  let open: Attachment | undefined;
  const opened = opening.catch(failedAttachment).then((attachment) => (open = attachment));
  return {
    pull: () => open?.pull() ?? opened.then((attachment) => attachment.pull()),
    close: () => void opened.then((attachment) => attachment.close()),
  };
}

function watchAcrossLinks(redialer: Redialer, listener: (update: RowsUpdate) => void, runtime: Runtime): Cancel {
  const table = new RowTable();
  let watched: Link | undefined;
  let unwatch: Cancel | undefined;
  let over = false;
  const receive = (update: RowsUpdate): void => {
    table.apply(update);
    if (update.kind === "failed" && update.error.code === "unreachable") {
      listener({
        kind: "change",
        rows: [...table.rows.values()].map((row) => ({ ...row, freshness: "stale" })),
        removed: [],
      });
      watched?.close(update.error);
      return;
    }
    if (update.kind === "failed") cancel();
    listener(update);
  };
  const follow = (): void => {
    const { link, error } = redialer;
    if (over) return;
    if (error && ["closed", "unauthorized", "incompatible"].includes(error.code)) receive({ kind: "failed", error });
    if (!link || link === watched) return;
    watched = link;
    unwatch = link.watch(receive, { known: [...table.rows.values()] });
  };
  const stops = [redialer.changed.add(follow), redialer.look()];
  const cancel = (): void => {
    over = true;
    for (const stop of stops) stop();
    unwatch?.();
  };
  runtime.soon(follow);
  return cancel;
}
