// Usage by day, beside ccusage reading the source files, which are in the page cache.

import assert from "node:assert/strict";
import { existsSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { archiveHome, importArchive, output, peakMb } from "./archive.ts";
import { figure, median, printTable, sideBySide, spread, timeMs } from "./measure.ts";

const pinned = "ccusage@20.0.24";
const installed = join(tmpdir(), "afterseq-bench", pinned);
const ccusage = join(installed, "node_modules/.bin/ccusage");
if (!existsSync(ccusage)) {
  mkdirSync(installed, { recursive: true });
  await output("npm", ["install", "--prefix", installed, "--no-package-lock", pinned]);
}

const home = archiveHome();
try {
  const { folder, host, pid } = await importArchive(home);
  const env = { ...home.env, CLAUDE_CONFIG_DIR: folder };
  const rows = [];
  for (const tz of ["UTC", "America/St_Johns"]) {
    const answers = {};
    const timed = (name: string, ask: () => Promise<unknown>) => () =>
      timeMs(async () => {
        answers[name] = await ask();
      });
    const args = ["claude", "daily", "--offline", "--json", "--timezone", tz];
    const samples = await sideBySide(
      {
        ccusage: timed("ccusage", async () => JSON.parse(await output(ccusage, args, { env }))),
        command: timed("command", () => home.json(["usage", "--tz", tz])),
        library: timed("library", () => host.usage({ tz })),
        days: timed("days", () => host.usage({ tz, maxSessions: 0 })),
      },
      3,
    );
    const byDay = ({ daily }) => daily.map(({ date, totalTokens }) => [date, totalTokens]);
    assert.deepEqual(byDay(answers.library), byDay(answers.ccusage));
    assert.ok(Math.abs(answers.library.totals.totalCost / answers.ccusage.totals.totalCost - 1) < 0.02);
    assert.deepEqual(answers.command, answers.library);
    assert.deepEqual(answers.days, { ...answers.library, sessions: [] });
    const against = (side: string) =>
      `${spread(samples[side])}, ${figure(median(samples.ccusage) / median(samples[side]))}x`;
    rows.push([tz, spread(samples.ccusage), against("command"), against("library"), against("days")]);
  }
  printTable(["zone", `${pinned}, ms`, "command, ms", "library call, ms", "with no list of sessions, ms"], rows);
  console.log(`Importing and answering, the daemon held at most ${peakMb(pid)} MB.\n`);
} finally {
  await home.close();
}
