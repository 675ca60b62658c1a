import { Level } from "level";
import { Host, wrapSource } from "#core";
import { openJournal } from "#journal";
import { openInsights } from "../../packages/cli/src/exports/insights.ts";
import { closing, scratch } from "./scratch.ts";

export const prompt = (text: string, promptId = "p") => ({
  type: "prompt.submitted",
  promptId,
  content: [{ type: "text", text }],
});
export const update = (fields: object) => ({ type: "agent.update", update: fields });
export const chunk = (text: string, sessionUpdate = "agent_message_chunk") =>
  update({ sessionUpdate, content: { type: "text", text } });

/** A report of `output` tokens, of a model that costs $25 for a million of them. */
export const used = (usageId: string, output: number, more = {}) => ({
  type: "usage.reported",
  usageId,
  model: "claude-opus-4-6",
  tokens: { input: 0, output, cacheRead: 0, cacheWrite: 0 },
  ...more,
});

/** Search and usage over a new journal, and over a mux if one is given. */
export async function openRig(mux?: Host) {
  const rig = {
    path: scratch(),
    journalPath: scratch(),
    journal: undefined as Host,
    host: undefined as Host,
    /** Since the last start. */
    pagesRead: 0,
    /** Closes both stores, runs `meanwhile`, and opens them again. */
    async restart(meanwhile?: () => unknown) {
      await rig.host?.close();
      await rig.journal?.close();
      await meanwhile?.();
      rig.pagesRead = 0;
      rig.journal = closing(await openJournal({ path: rig.journalPath }));
      const { source } = rig.journal;
      const page = (request) => {
        rig.pagesRead++;
        return source.page(request);
      };
      rig.host = closing(await openInsights({ source: new Host(wrapSource(source, { page })), mux, path: rig.path }));
    },
    async chat(id: string, events, at?: number) {
      const session = await rig.host.create({ id });
      await session.append(events, { times: at === undefined ? undefined : events.map(() => at) });
      return session;
    },
    seqs: async (text: string) => (await rig.host.search(text)).hits.map(({ seq }) => seq),
    /** Runs on the insights store, which must be closed. */
    async raw(work) {
      const db = new Level(rig.path);
      try {
        return await work(db);
      } finally {
        await db.close();
      }
    },
    keys: () => rig.raw((db) => db.keys().all()),
  };
  await rig.restart();
  return rig;
}
