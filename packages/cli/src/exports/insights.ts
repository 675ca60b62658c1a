import { answering, Host, wrapSource } from "#core";
import { Insights } from "#insights";
import { JournalHost } from "#journal";
import { route } from "#server";
import { locate } from "#store";

export interface InsightsOptions {
  /** A journal or a mux. */
  source: Host;
  /** With a journal as `source`: a mux whose copies are covered too. */
  mux?: Host | undefined;
  /** The folder for the search index and the usage rollups. It is created if need be. */
  path: string;
  /** Whether other processes use its journal too. By default, whether `source` is itself a journal on PostgreSQL. */
  shared?: boolean | undefined;
}

/**
 * `source`, with `search` and `usage`. Delete sessions through it, so that their figures are taken first. Closing it
 * leaves `source` open.
 */
export async function openInsights({ source, mux, path, shared }: InsightsOptions): Promise<Host> {
  const routed = mux ? route(source.source, mux.source) : source.source;
  shared ??= source instanceof JournalHost && source.settings !== undefined;
  const insights = new Insights(routed, () => locate(path), { shared });
  await insights.open();
  insights.start();
  const guarded = insights.guard(routed);
  return new Host(wrapSource(guarded, { call: answering(insights.calls, guarded.call) }), () => insights.close());
}
