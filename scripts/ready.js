// Makes a checkout ready to run: installs if need be, and builds.

import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installed = changedAt("node_modules/.package-lock.json") >= changedAt("package-lock.json");

// Installing builds too, through `prepare`. Output goes to stderr, so that stdout is left to the command that follows.
execSync(installed ? "node scripts/build.js" : "npm ci --include=dev --no-audit --no-fund", {
  stdio: ["ignore", 2, 2],
});
