// Usage by day, beside ccusage reading the source files, which are in the page cache.

import assert from "node:assert/strict";
import { existsSync, mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TestHome } from "../../test/support/cli.ts";
import { importArchive, output, peakMb } from "./archive.ts";
import { figure, median, printTable, sideBySide, spread, timeMs } from "./measure.ts";

const pinned = "ccusage@20.0.24";
const installed = join(tmpdir(), "afterseq-bench", pinned);
const ccusage = join(installed, "node_modules/.bin/ccusage");
if (!existsSync(ccusage)) {
  mkdirSync(installed, { recursive: true });
  await output("npm", ["install", "--prefix", installed, "--no-package-lock", pinned]);
}

const home = new TestHome();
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
      },
      3,
    );
    const byDay = ({ daily }) => daily.map(({ date, totalTokens }) => [date, totalTokens]);
    assert.deepEqual(byDay(answers.library), byDay(answers.ccusage));
    assert.ok(Math.abs(answers.library.totals.totalCost / answers.ccusage.totals.totalCost - 1) < 0.02);
    assert.deepEqual(answers.command, answers.library);
    const against = (side: string) =>
      `${spread(samples[side])}, ${figure(median(samples.ccusage) / median(samples[side]))}x`;
    rows.push([tz, spread(samples.ccusage), against("command"), against("library")]);
  }
  printTable(["zone", `${pinned}, ms`, "command, ms", "library call, ms"], rows);
  console.log(`Importing and answering, the daemon held at most ${peakMb(pid)} MB.\n`);
} finally {
  await home.close();
}
