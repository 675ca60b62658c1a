// The process that trials kill, starve of disk, and hand damaged stores. It runs the jobs that its parent sends.

import { setTimeout } from "node:timers/promises";
import { openMux } from "#client";
import { recordsOf, systemRuntime } from "#core";
import { openJournalAt } from "#journal";
import { serve } from "#server";
import { locate } from "#store";
import { eventAt, isRight } from "./records.ts";

const closers = [];

/** Reads all of a session that can be read, from both ends, and counts the records that are not what they should be. */
async function examine(host, row, firstSeq = 1) {
  const id = row.id.replace(/^recovered-.*/, "");
  const seen = { address: row.address, generation: row.generation, lastSeq: row.lastSeq, read: 0, wrong: 0, error: "" };
  const idIn = ({ event }) => (event.update?.content ?? event).text.split(" ")[0];
  const judge = (records) => {
    for (const record of records) if (!isRight(id || idIn(record), record)) seen.wrong += 1;
  };
  try {
    for await (const { records } of host.handle(row).read({ afterSeq: firstSeq - 1 })) {
      judge(records);
      if (records[0].seq !== firstSeq + seen.read) seen.wrong += 1;
      seen.read += records.length;
    }
  } catch (error) {
    seen.error = error.code ?? String(error);
  }
  const before = { generation: row.generation, seq: row.lastSeq, digest: row.digest };
  await host.source.page({ address: row.address, before }).then(
    (page) => judge(recordsOf(page)),
    () => {},
  );
  return seen;
}

const jobs = {
  /** A small commit log, so that faults often fall in a checkpoint. */
  async host({ path }) {
    const journal = await openJournalAt(await locate(path), systemRuntime, { checkpointBytes: 48 * 1024 });
    const server = await serve({ source: journal });
    closers.push(server, journal);
    return server.link;
  },

  async close() {
    for (const each of closers.splice(0)) await each.close();
  },

  exit: () => process.exit(),

  async copies({ path, link, bounds }) {
    closers.push(await openMux({ path, peers: { vm: link }, bounds }));
  },

  async sync() {
    await closers[0].sync();
    return closers[0].call("copies", {});
  },

  /** Says what its copies hold before it dials. Then it syncs and prompts for ever, and tells of each success. */
  async client({ path, link, firstPrompt }) {
    const mux = await openMux({ path, bounds: { copyBytes: 32 * 1024 } });
    const ends = async () => {
      const rows = (await mux.list()).filter(({ id }) => id !== "agent");
      const copies = await Promise.all(rows.map(({ address }) => mux.call("copy", { address })));
      return Object.fromEntries(rows.map(({ id }, i) => [id, copies[i]?.end.seq ?? 0]));
    };
    const found = { ends: await ends(), wrong: 0, rescued: (await mux.list({ rescued: true })).length };
    for (const id of Object.keys(found.ends)) {
      const { records } = await mux.snapshot(`vm/${id}`);
      found.wrong += records.filter((record) => !isRight(id, record)).length;
    }
    mux.addPeer("vm", link);
    const work = async () => {
      await mux.sync();
      const agent = await mux.session("vm/agent");
      for (let number = firstPrompt; ; number++) {
        const held = await ends();
        await mux.sync();
        process.send({ news: { synced: held } });
        // Every other prompt has to wait in the outbox.
        if (number % 2 === 0) mux.pausePeer("vm");
        const { state } = await agent.send("Go on.", { promptId: String(number) });
        process.send({ news: { prompt: number, state } });
        await setTimeout(2);
        mux.resumePeer("vm");
      }
    };
    void work();
    return found;
  },

  /** Uses a journal that may be damaged: first as it opens, then after `verify` and a restart. */
  async examineJournal({ path, checkBytes, keyed, deleted }) {
    const look = async (journal) => {
      const sessions = [];
      for (const row of await journal.list()) sessions.push(await examine(journal, row));
      return sessions;
    };
    let journal = await openJournalAt(await locate(path, { checkBytes }), systemRuntime);
    try {
      const first = await look(journal);
      const doubled = [];
      for (const { id, generation, seq } of keyed) {
        // If the record went with its key, sending it again is no repeat.
        if (!first.some((session) => session.generation === generation && session.read >= seq)) continue;
        const json = JSON.stringify([eventAt(id, seq)]);
        const head = await journal.source.append({ address: id, generation, json, key: `k${seq}` }).catch(() => null);
        if (head && head.seq !== seq) doubled.push(id);
      }
      const verdicts = {};
      for (const { id, cursor } of deleted) {
        const attachment = journal.source.attach({ address: id, cursor, follow: false, newest: false }, () => {});
        verdicts[id] = (await attachment.pull().catch(() => undefined))?.verdict?.kind ?? "none";
        attachment.close();
      }
      const { damage } = await journal.verify();
      const { hostId } = await journal.call("meta", {});
      await journal.close();
      journal = await openJournalAt(await locate(path, { checkBytes }), systemRuntime);
      const second = await look(journal);
      const writable = [];
      for (const row of await journal.list()) {
        const appending = journal.handle(row).append([eventAt(row.id, row.lastSeq + 1)]);
        await appending.then(
          () => writable.push(row.id),
          () => {},
        );
      }
      await journal.create({ id: "new" });
      return { first, second, damage, doubled, verdicts, writable, hostId };
    } finally {
      await journal.close();
    }
  },

  /** Reads copies that may be damaged with their host gone, and again once it is back. */
  async examineCopies({ path, checkBytes, link }) {
    const mux = await openMux({ location: await locate(path, { checkBytes }) });
    try {
      const { damage } = await mux.verify();
      const offline = [];
      for (const row of await mux.call("list", {})) offline.push(await examine(mux, row, row.rescued?.firstSeq));
      const outbox = (await mux.call("outbox", {})).map(({ id }) => id);
      mux.addPeer("vm", link);
      await mux.sync("vm");
      mux.pausePeer("vm");
      const refetched = [];
      for (const row of await mux.call("list", { prefix: "vm/" })) refetched.push(await examine(mux, row));
      return { damage, offline, outbox, refetched };
    } finally {
      await mux.close();
    }
  },
};

process.on("disconnect", () => process.exit());
process.on("message", ({ job, input }) =>
  jobs[job](input).then(
    (output) => process.send({ output }),
    ({ code, message }) => process.send({ error: { code, message } }),
  ),
);
