// Fails if a package imports upwards or sideways, or if code that runs in browsers imports something of Node's.

import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { dirname, join, relative } from "node:path";

const mayImport = {
  core: [],
  store: ["core"],
  journal: ["core", "store"],
  client: ["core", "store"],
  agents: ["core", "store"],
  insights: ["core", "store"],
  server: ["core"],
  pane: ["core", "client"],
  cli: ["core", "store", "journal", "client", "agents", "insights", "server"],
};
const inBrowsers = ["core", "store", "client", "pane"];
/** Each has a `.browser.ts` twin, which package.json's `imports` choose. */
const variants = { "#zlib": "core", "#location": "store", "#socket": "client" };

const faults = [];
for (const name of readdirSync("packages")) {
  const root = join("packages", name, "src");
  const files = readdirSync(root, { recursive: true }).map((file) => join(root, file));
  for (const file of files.filter((each) => /(?<!\.test)\.tsx?$/.test(each))) {
    const nodeOnly =
      !inBrowsers.includes(name) || file.includes("/leveldb/") || files.includes(file.replace(/\.ts$/, ".browser.ts"));
    for (const [, target] of readFileSync(file, "utf8").matchAll(/\b(?:from|import)\s*\(?"([^"]+)"/g)) {
      const owner = target.startsWith("#") ? (variants[target] ?? target.slice(1).split("/")[0]) : name;
      const escapes = target.startsWith(".") && relative(root, join(dirname(file), target)).startsWith("..");
      if (escapes || (owner !== name && !mayImport[name]?.includes(owner)))
        faults.push(`${file} may not import ${target}`);
      if (!nodeOnly && (isBuiltin(target) || target === "ws"))
        faults.push(`${file} runs in browsers, and imports ${target}`);
    }
  }
}
console.log(faults.length > 0 ? faults.join("\n") : "Imports point downwards only.");
process.exitCode = faults.length > 0 ? 1 : 0;
