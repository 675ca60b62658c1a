import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { openMux } from "#client";
import { answering, wrapSource } from "#core";
import { openJournal } from "#journal";
import { serve } from "#server";
import { eventsAt } from "./records.ts";
import { type Trial, until } from "./trial.ts";
import { Writers } from "./writers.ts";

/** SIGKILL at a host under load. One round in ten also kills it while it opens. */
export async function killHost(trial: Trial, rounds: number) {
  const path = join(trial.folder, "journal");
  const writers = new Writers(trial);
  for (let round = 0; ; round++) {
    if (round % 10 === 3) {
      const opening = trial.start();
      await opening.ask("close");
      opening.ask("host", { path }).catch(() => {});
      await setTimeout(trial.below(60));
      await opening.kill();
    }
    const host = trial.start();
    await writers.join(await host.ask("host", { path }));
    if (round === rounds) return writers.finish();
    await writers.settle();
    let acksLeft = 1 + trial.below(120);
    const error = await writers.work(() => {
      if (--acksLeft === 0) void setTimeout(trial.below(4)).then(() => host.kill());
    });
    await host.kill();
    trial.check(error.code === "unreachable", `Round ${round} ended with ${error.code}: ${error.message}`);
    trial.count("kills");
  }
}

/** SIGKILL at a mux that is syncing copies and sending prompts, some of them through its outbox. */
export async function killClient(trial: Trial, rounds: number) {
  const path = join(trial.folder, "copies");
  const journal = await openJournal({ path: join(trial.folder, "journal") });
  const agent = await journal.create({ id: "agent", agent: "counter" });
  const prompt = async ({ promptId }) => {
    await agent.append([{ type: "ran", promptId }], { key: promptId });
    return { promptId, state: "accepted" };
  };
  const call = answering({ prompt }, (name, input) => journal.source.call(name, input));
  const server = await serve({ source: wrapSource(journal.source, { call }) });
  const sessions = await Promise.all(["a", "b", "c"].map((id) => journal.create({ id })));
  const sent = sessions.map(() => 0);
  const grow = async () => {
    const [index, count] = [trial.below(sessions.length), 1 + trial.below(20)];
    sent[index] += count;
    await sessions[index].append(eventsAt(sessions[index].id, sent[index] - count + 1, count));
  };
  const synced = {};
  const prompts: number[] = [];
  for (const name of ["acknowledged", "lost", "doubled"]) trial.count(name, 0);
  try {
    for (let round = 0; round <= rounds; round++) {
      const client = trial.start();
      let newsLeft = 1 + trial.below(6);
      client.process.on("message", ({ news }) => {
        if (!news) return;
        newsLeft -= 1;
        for (const [id, seq] of Object.entries(news.synced ?? {})) {
          trial.count("acknowledged", Math.max(0, seq - (synced[id] ?? 0)));
          synced[id] = Math.max(seq, synced[id] ?? 0);
        }
        if (news.prompt === undefined) return;
        prompts.push(news.prompt);
        trial.count(`prompts ${news.state}`);
      });
      const promised = { ...synced };
      const found = await client.ask("client", { path, link: server.link, firstPrompt: round * 1e6 });
      for (const id in promised) trial.count("lost", Math.max(0, promised[id] - (found.ends[id] ?? 0)));
      trial.check(found.wrong + found.rescued === 0, `Round ${round} began with ${JSON.stringify(found)}.`);
      if (round < rounds) {
        await until("the client to work", async () => {
          if (client.process.exitCode !== null) throw new Error(client.stderr);
          await grow();
          return newsLeft <= 0;
        });
        await Promise.all([grow(), setTimeout(trial.below(8))]);
        trial.count("kills");
      }
      await client.kill();
    }
    const mux = await openMux({ path, peers: { vm: server.link } });
    await until("an empty outbox", async () => (await mux.call("outbox", {})).length === 0).finally(() => mux.close());
    const ran: number[] = [];
    for await (const { records } of agent.read()) ran.push(...records.map(({ event }) => Number(event.promptId)));
    const once = new Set(ran);
    trial.count("acknowledged", prompts.length);
    trial.count("lost", prompts.filter((number) => !once.has(number)).length);
    trial.count("doubled", ran.length - once.size);
    trial.check(trial.counts.lost + trial.counts.doubled === 0, "Records or prompts were lost or doubled.");
    trial.check(
      ran.every((number, i) => i === 0 || ran[i - 1] < number),
      "Prompts ran out of order.",
    );
  } finally {
    await server.close();
    await journal.close();
  }
}
