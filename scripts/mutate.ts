// npm run mutate [PATTERN] shows that the tests can fail: in a scratch copy, each mutant must turn one red.
// Stryker's current release needs Node 22, and it would mostly try changes that no rule depends on.

import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { mutants } from "./mutants.ts";

/** Quickest first. A mutant meets a suite only if it has survived those before. PostgreSQL's start at the end. */
const suites = [
  ["packages/client", "packages/core", "packages/store", "test/fences.test.ts"],
  ["test/scenarios"],
  ["test/journal.test.ts", "test/move.test.ts", "test/faults/lost-entries.test.ts", "test/faults/folders.test.ts"],
  ["test/simulator"],
  ["test/postgres.test.ts"],
];

const root = join(import.meta.dirname, "..");
const copy = mkdtempSync(join(tmpdir(), "afterseq-mutants-"));

/** The first test that fails, if any does. */
function firstFailure(path = "") {
  for (const files of path.includes("/postgres/") ? suites.toReversed() : suites) {
    const args = ["node_modules/vitest/vitest.mjs", "run", "--bail=1", "--testTimeout=20000", ...files];
    const { status, stderr } = spawnSync(process.execPath, args, {
      cwd: copy,
      encoding: "utf8",
      env: { ...process.env, NO_COLOR: "1" },
      timeout: 300_000,
      maxBuffer: 2 ** 28,
    });
    if (status === 0) continue;
    // A mutant that does not load, or that hangs the runner, has shown nothing about the tests.
    const test = /FAIL +(\S+ > .+)/.exec(stderr)?.[1];
    if (!test) throw new Error(`No test failed, yet the run did:\n${stderr.slice(-2000)}`);
    return test;
  }
  return undefined;
}

function patched(source: string, from: string, to: string) {
  const parts = source.split(new RegExp(from.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+")));
  if (parts.length !== 2) throw new Error(`"${from}" occurs ${parts.length - 1} times.`);
  return parts.join(to);
}

try {
  for (const name of ["packages", "test", "scripts", "docs", "package.json", "tsconfig.json", "vitest.config.ts"]) {
    cpSync(join(root, name), join(copy, name), { recursive: true, filter: (path) => !path.endsWith("node_modules") });
  }
  symlinkSync(realpathSync(join(root, "node_modules")), join(copy, "node_modules"));
  const chosen = mutants
    .filter(([name]) => new RegExp(process.argv[2] ?? "").test(name))
    .map(([name, file, from, to]) => {
      const path = join(copy, "packages", file);
      const source = readFileSync(path, "utf8");
      return { name, path, source, mutated: patched(source, from, to) };
    });
  const unmutated = firstFailure();
  if (unmutated) throw new Error(`This fails without any mutant: ${unmutated}`);
  let caught = 0;
  for (const { name, path, source, mutated } of chosen) {
    writeFileSync(path, mutated);
    const failure = firstFailure(path);
    writeFileSync(path, source);
    caught += failure ? 1 : 0;
    console.log(failure ? `caught    ${name}: ${failure}` : `SURVIVED  ${name}`);
  }
  console.log(`\n${caught} of ${chosen.length} mutants caught.`);
  process.exitCode = caught === chosen.length ? 0 : 1;
} finally {
  rmSync(copy, { recursive: true, force: true });
}
