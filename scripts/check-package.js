// Checks the committed HEAD as users get it: `npm start` on a fresh clone, and the bin, both imports and their types
// once installed from `npm pack` and from a git URL. It installs from the registry, all in a scratch folder.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const scratch = mkdtempSync(join(tmpdir(), "afterseq-package-"));
const clone = join(scratch, "clone");
const prefix = join(scratch, "global");
const env = { ...process.env, npm_config_prefix: prefix, AFTERSEQ_HOME: join(scratch, "home"), AFTERSEQ_DB: "" };
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: ["ignore", "pipe", 2] });

const app = `import { AfterseqError, connect, openMux } from "afterseq/client";
import { AfterseqError as HostError, connectDaemon, execPeer, openJournal, serve } from "afterseq/host";

const journal = await openJournal({ path: "./journal" });
const server = await serve({ source: journal, port: 0 });
const host = await connect(server.link);
const { seq } = await (await host.create({ id: "a" })).append([{ type: "note", text: "hi" }]);
const daemon = await connectDaemon();
await daemon.create({ id: "b" });
const peers = { vm: server.link, box: execPeer([process.cwd() + "/node_modules/.bin/afterseq", "stdio"]) };
const mux = await openMux({ path: "./copies", peers });
await mux.sync();
const { records } = await mux.snapshot("vm/a");
const { freshness } = await mux.snapshot("box/b");
console.log(seq, records[0]?.event.text, freshness, AfterseqError === HostError);
for (const each of [mux, daemon, host, server, journal]) await each.close();

// @ts-expect-error This would pass if the types had been lost on the way.
export const wrong = () => seq.length;
// @ts-expect-error Likewise.
export const alsoWrong = async () => (await journal.list())[0]?.lastSeq.length;
`;

async function checkStart() {
  const npm = spawn("npm", ["start"], { cwd: clone, env, stdio: ["ignore", "pipe", 2] });
  const ended = once(npm, "close");
  let link;
  for await (const line of createInterface({ input: npm.stdout })) {
    link = /http:\S+#token=\w+/.exec(line)?.[0];
    if (link) break;
  }
  npm.stdout.resume();
  assert(link, "npm start printed no link");
  const pane = await (await fetch(link)).text().finally(() => run(clone, "node", "dist/afterseq.js", "stop"));
  assert.match(pane, /<html/i);
  assert.deepEqual(await ended, [0, null]);
  assert.equal(run(clone, "git", "status", "--porcelain"), "");
}

/** Runs the README's line that installs it, and gives the package file that this leaves. */
function checkGlobal() {
  const [line] = /^npm ci && npm install --global.*/m.exec(readFileSync(join(clone, "README.md"), "utf8"));
  run(clone, "sh", "-c", line);
  const version = run(scratch, join(prefix, "bin/afterseq"), "--version").trim();
  return join(clone, `afterseq-${version}.tgz`);
}

function checkInstalled(name, spec) {
  const folder = join(scratch, name);
  const { version, devDependencies } = JSON.parse(readFileSync(join(clone, "package.json"), "utf8"));
  mkdirSync(folder);
  writeFileSync(join(folder, "package.json"), '{ "type": "module", "private": true }');
  writeFileSync(join(folder, "app.js"), app);
  writeFileSync(join(folder, "app.ts"), app);
  run(folder, "npm", "install", "--no-audit", "--no-fund", spec, `@types/node@${devDependencies["@types/node"]}`);
  const afterseq = (...args) => run(folder, "node_modules/.bin/afterseq", ...args);
  try {
    assert.equal(afterseq("--version"), `${version}\n`);
    assert.equal(run(folder, "node", "app.js"), "1 hi live true\n");
    assert.match(afterseq("ls"), /^b +idle/m);
    afterseq("rm", "b", "--yes");
    assert.deepEqual(JSON.parse(afterseq("ls", "--json")), []);
  } finally {
    afterseq("stop");
  }
  const tsc = [join(clone, "node_modules/typescript/bin/tsc"), "--noEmit", "--strict", "--types", "node", "app.ts"];
  for (const module of ["nodenext", "preserve"]) {
    execFileSync("node", [...tsc, "--target", "es2023", "--module", module], { cwd: folder, stdio: "inherit" });
  }
}

try {
  run(".", "git", "clone", "--quiet", ".", clone);
  await checkStart();
  console.log("A fresh clone starts with npm start.");
  checkInstalled("from-pack", checkGlobal());
  console.log("Installed from npm pack, the bin, both imports and their types work.");
  checkInstalled("from-git", `git+file://${clone}`);
  console.log("Installed from a git URL, the bin, both imports and their types work.");
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
