// `afterseq import` beside a program that only reads and parses the same lines, and the most memory that the command
// and the daemon each held, also when the file is imported again.
// IMPORT_MB sets the size of every input; IMPORT_ONLY names one.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { daemonEnvironment } from "../../packages/cli/src/home/launch.ts";
import { TestHome } from "../../test/support/cli.ts";
import { figure, printTable, timeMs } from "./measure.ts";
import { shapes, writeGiantLine, writeTranscript } from "./transcripts.ts";

const giant = "one giant line";
const sizesMb = { "Claude Code": 1000, Codex: 250, "short lines": 250, export: 100, "5 MB images": 250, [giant]: 1000 };
const boundMb = 300;

/** Makes a process say, as it ends, its peak memory and its processor time. */
const reporter = `import { existsSync, readFileSync } from "node:fs";
process.on("exit", () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  // On Linux, maxRSS starts at that of the parent.
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  console.error("used", /VmHWM:\\s*(\\d+)/.exec(status)?.[1] ?? maxRSS, userCPUTime + systemCPUTime);
});`;
// The daemon runs in the foreground here, with the environment that it gets when a command starts it.
const env = { ...daemonEnvironment, NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(reporter)}` };
const usedBy = (stderr: string) => {
  const [, kib, micros] = /used (\d+) (\d+)/.exec(stderr);
  return { mb: (Number(kib) * 1024) / 1e6, cpuS: Number(micros) / 1e6 };
};

const onlyParse = `const input = require("node:fs").createReadStream(process.argv[1]);
require("node:readline").createInterface({ input, crlfDelay: Infinity }).on("line", (line) => JSON.parse(line));`;

const rows = [];
for (const [name, usualMb] of Object.entries(sizesMb)) {
  if (name !== (process.env.IMPORT_ONLY ?? name)) continue;
  const home = new TestHome();
  try {
    const file = join(home.root, "big.jsonl");
    const bytes = Number(process.env.IMPORT_MB ?? usualMb) * 1e6;
    const records = name === giant ? writeGiantLine(file, bytes) : writeTranscript(file, shapes[name], bytes);
    const mb = statSync(file).size / 1e6;
    // No string can hold the giant line, so there is nothing to compare with.
    const parse = () => promisify(execFile)(process.execPath, ["-e", onlyParse, file]);
    const parseMs = name === giant ? undefined : await timeMs(parse);

    const { running } = await home.serve([], { env });
    const host = await home.connect();
    let [importing, slowestMs] = [true, 0];
    const asking = (async () => {
      while (importing) {
        slowestMs = Math.max(slowestMs, await timeMs(() => host.call("meta", {})));
        await new Promise((resolve) => setTimeout(resolve, 50));
      }
    })();
    let ended;
    const importMs = await timeMs(async () => {
      ended = await home.run(["import", file, "--json"], { env });
    });
    importing = false;
    await asking;
    assert.equal(ended.code, 0, ended.stderr);
    assert.deepEqual(JSON.parse(ended.stdout), { file, address: "big", records, skipped: 0 });
    assert.equal((await host.call("row", { address: "big" })).lastSeq, records);
    // With another time, the file is read again and compared with the whole session.
    utimesSync(file, 0, 0);
    const repeated = await home.run(["import", file, "--json"], { env });
    assert.deepEqual(JSON.parse(repeated.stdout), { file, address: "big", records: 0, skipped: 0 });
    await home.kill("SIGTERM");
    const [command, again, daemon] = [ended, repeated, running].map(({ stderr }) => usedBy(stderr));
    if (Math.max(command.mb, again.mb, daemon.mb) >= boundMb) process.exitCode = 1;
    rows.push([
      `${name}, ${figure(mb)} MB`,
      figure((1000 * mb) / importMs),
      parseMs ? figure((1000 * mb) / parseMs) : "",
      parseMs ? figure(parseMs / importMs) : "",
      [command, again, daemon].map(({ mb }) => figure(mb)).join(" / "),
      [command, again, daemon].map(({ cpuS }) => figure(cpuS)).join(" / "),
      figure(slowestMs),
    ]);
  } finally {
    await home.close();
  }
}
const costs = ["peak MB, command / again / daemon", "CPU s, likewise", "slowest other call, ms"];
printTable(["input", "import, MB/s", "read and parse, MB/s", "ratio", ...costs], rows);
if (process.exitCode) console.error(`A process held ${boundMb} MB or more.`);
