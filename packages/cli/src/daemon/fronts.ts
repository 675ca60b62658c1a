import type * as v from "valibot";
import { counted, parse, systemRuntime } from "#core";
import { JournalHost } from "#journal";
import { type Kept, Retention, SavedPolicies, SavedTokens, Tokens, unshared } from "#server";
import type { Daemon, OpenFeature } from "./feature.ts";

/** A list in the home or, where daemons share a database, in that, so that they agree. */
function keptList<T>({ home, journal }: Daemon, name: string, schema: v.GenericSchema<T[]>): Kept<T[]> {
  const settings = journal instanceof JournalHost ? journal.settings : undefined;
  if (!settings) return unshared(home.settings(name, schema, []));
  const read = (raw: unknown): T[] => parse(schema, raw ?? [], name);
  let last: { raw: unknown; value: T[] } | undefined;
  return {
    get value() {
      const raw = settings.get(name);
      if (!last || last.raw !== raw) last = { raw, value: read(raw) };
      return last.value;
    },
    update: (change) => settings.update(name, (raw) => change(read(raw))),
    changed: settings.changed,
  };
}

const policiesByDaemon = new WeakMap<Daemon, Kept<SavedPolicies>>();

/** The retention policies. The runner reads its caps from them too. */
export function retentionPolicies(daemon: Daemon): Kept<SavedPolicies> {
  const policies = policiesByDaemon.get(daemon) ?? keptList(daemon, "retention", SavedPolicies);
  policiesByDaemon.set(daemon, policies);
  return policies;
}

export const openFronts: OpenFeature = (daemon, own) => {
  const saved = keptList(daemon, "tokens", SavedTokens);
  const tokens = new Tokens(
    saved,
    () => daemon.host.source,
    () => daemon.publicUrl ?? daemon.url,
  );
  const policies = retentionPolicies(daemon);
  const retention = new Retention(own, policies, systemRuntime, ({ message }) => daemon.log(`Retention: ${message}`));
  return {
    own: retention.source,
    calls: tokens.calls,
    authenticate: (token) => tokens.authenticate(token),
    status: () =>
      policies.value.length === 0
        ? []
        : [
            {
              label: "Retention",
              text: `${counted(policies.value.length, "policy", "policies")}; see \`retention ls\``,
            },
          ],
    close: () => retention.close(),
  };
};
