// A few rounds of each trial of `npm run faults`.

import { expect, test } from "vitest";
import { damageCopies, damageJournal } from "../../scripts/faults/damage.ts";
import { fullDisk } from "../../scripts/faults/full-disk.ts";
import { killClient, killHost } from "../../scripts/faults/kills.ts";
import { syncOrder } from "../../scripts/faults/sync-order.ts";
import { runTrial } from "../../scripts/faults/trial.ts";
import { twoDaemons } from "../../scripts/faults/two-daemons.ts";
import { program } from "../support/programs.ts";

/** `did` names a count that shows that the trial did real work. */
const passes = (trial, rounds: number, did: string) => async () => {
  const { counts, failures } = await runTrial(trial, rounds);
  expect(failures).toEqual([]);
  expect(counts[did]).toBeGreaterThan(0);
};
const onLinuxWith = (name: string) => test.runIf(process.platform === "linux" && program(name));

test("a host that is killed under load loses and doubles nothing", passes(killHost, 4, "acknowledged"));
test("a mux that is killed keeps what it synced, and each prompt runs once", passes(killClient, 4, "prompts queued"));
onLinuxWith("strace")("a record is synced before its ack and its broadcast", passes(syncOrder, 20, "acknowledged"));
onLinuxWith("prlimit")(
  "a full disk is a clear error, reads go on, and writes resume by themselves with nothing lost",
  passes(fullDisk, 3, "acknowledged"),
);
test("damage to a journal's files is never served, and is reported", passes(damageJournal, 16, "reported by verify"));
test("damage to the copies' files is never served, and is reported", passes(damageCopies, 10, "reported by verify"));
test("the second daemon on a home says who holds it", passes(twoDaemons, 1, "refusals that name the holder"));
