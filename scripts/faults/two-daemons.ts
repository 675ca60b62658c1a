import { openJournal } from "#journal";
import { TestHome } from "../../test/support/cli.ts";
import { eventsAt } from "./records.ts";
import type { Trial } from "./trial.ts";

/** Starts two daemons on one home at once. One serves, and the other says who that is. */
export async function twoDaemons(trial: Trial, rounds: number) {
  const home = new TestHome();
  try {
    for (let round = 0; round < rounds; round++) {
      const results = await Promise.allSettled([home.serve(["--port", "0"]), home.serve(["--port", "0"])]);
      const [serving, ...others] = results.flatMap((result) => result.value ?? []);
      const refusal = results.find((result) => result.reason)?.reason.message ?? "";
      trial.check(serving && others.length === 0, `Round ${round} did not end with one daemon. ${refusal}`);
      const named = refusal.includes(String(serving?.pid));
      trial.check(named, `The second daemon did not name process ${serving?.pid}: ${refusal}`);
      trial.count("refusals that name the holder", Number(named));
      const intruder = await openJournal({ path: `${home.folder}/journal` }).then(
        (journal) => journal.close(),
        ({ code }) => code,
      );
      trial.check(intruder === "locked", "The library opened a journal that a daemon holds.");

      const host = await home.connect();
      const records = (await host.list()).reduce((sum, { lastSeq }) => sum + lastSeq, 0);
      trial.count("lost", (trial.counts.acknowledged ?? 0) - records);
      await (await host.create({ id: `s${round}` })).append(eventsAt(`s${round}`, 1, 10));
      trial.count("acknowledged", 10);
      await host.close();
      await home.kill(round % 2 === 0 ? "SIGKILL" : "SIGTERM");
    }
    trial.check(trial.counts.lost === 0, "Records were lost.");
  } finally {
    await home.close();
  }
}
