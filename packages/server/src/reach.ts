// Which calls a token without `--peers` may make. A call that is named nowhere here is refused to such tokens.

import type { CallHandlers, CallName, Source } from "#core";
import type { Names } from "./names.ts";

/**
 * Calls that touch only the session at their `address`, if they have one, and whose replies name no session. Any
 * token with the scope may make them.
 */
export const sessionBound = new Set<CallName>([
  "meta",
  "locate",
  "remove",
  "prompt",
  "answer",
  "cancel",
  "fork.receive",
  "usage.calls",
]);

/** Calls that never reach a peer, but are not bounded by a workspace: for tokens that cover the whole host. */
export const hostBound = new Set<CallName>([
  "move.state",
  "move.freeze",
  "move.read",
  "move.finish",
  "move.thaw",
  "move.begin",
  "move.receive",
  "move.arrive",
  "move.refuse",
]);

/** Calls whose input or reply has to be rewritten. An input's `address` is already the host's. */
export function narrowed(source: Source, names: Names): CallHandlers {
  const reach = { peers: false, ...(names.workspace !== undefined && { workspace: names.workspace }) };
  return {
    list: async ({ prefix = "" }) => names.rows(await source.call("list", { prefix: names.toHost(prefix) })),
    row: async (input) => names.row(await source.call("row", input)),
    async create(input) {
      names.checkNew(input.address);
      return names.row(await source.call("create", input));
    },
    async snapshot(input) {
      const snapshot = await source.call("snapshot", input);
      return { ...names.one(snapshot), row: names.row(snapshot.row) };
    },
    // Its `to` is an id, so it names no peer. With none, the fork stays in its source's workspace.
    async fork(input) {
      const to = input.to === undefined ? undefined : names.toHost(input.to);
      if (to !== undefined) names.checkNew(to);
      const forked = await source.call("fork", { ...input, to });
      return { ...forked, row: names.row(forked.row) };
    },
    // The address tells the runner whose agents are asked for.
    "agent.ls": ({ address = names.toHost("new") }) => source.call("agent.ls", { address }),
    async search(input) {
      const result = await source.call("search", { ...input, ...reach });
      return { ...result, hits: names.all(result.hits), gaps: names.all(result.gaps) };
    },
    async usage(input) {
      const report = await source.call("usage", { ...input, ...reach });
      return { ...report, sessions: names.all(report.sessions), gaps: names.all(report.gaps) };
    },
  };
}
