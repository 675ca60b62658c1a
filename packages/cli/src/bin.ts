#!/usr/bin/env node
// Chooses which build to run. It is built as CommonJS, which Node starts sooner.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";

/** What quick.ts has. afterseq.js has every command, so a name that is missing here only costs time. */
const quickCommands = [
  "ls",
  "show",
  "tail",
  "export",
  "new",
  "append",
  "rename",
  "pin",
  "unpin",
  "rm",
  "search",
  "usage",
];
const name = process.argv.slice(2).find((word, i, words) => !word.startsWith("-") && words[i - 1] !== "--home");

if (quickCommands.includes(name ?? "")) {
  const path = join(__dirname, "quick.js");
  // The build compiled it for the Node that ran the build. Any other compiles it now.
  const cache = join(__dirname, `quick-${process.version}-${process.platform}-${process.arch}.cache`);
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  const script = new Script(readFileSync(path, "utf8"), { filename: path, cachedData });
  script.runInThisContext()(require, pathToFileURL(path).href);
} else {
  import(pathToFileURL(join(__dirname, "afterseq.js")).href);
}
