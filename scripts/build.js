// Builds dist/. With --node, only what Node runs: no types, browser bundle or pane.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";

const { version } = JSON.parse(readFileSync("package.json", "utf8"));
const run = (script, ...args) => execFileSync(process.execPath, [script, ...args], { stdio: ["ignore", 2, 2] });

const shared = {
  bundle: true,
  format: "esm",
  target: "es2023",
  packages: "external",
  logLevel: "warning",
  define: { AFTERSEQ_VERSION: JSON.stringify(version) },
  // The aliases in tsconfig.json name the Node variants. Without them, package.json's `imports` choose by platform.
  tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: false } },
};
const client = "packages/client/src/public.ts";

rmSync("dist", { recursive: true, force: true });
await build({
  ...shared,
  platform: "node",
  entryPoints: { afterseq: "packages/cli/src/main.ts", host: "packages/cli/src/host.ts", client },
  splitting: true,
  outdir: "dist",
});

if (!process.argv.includes("--node")) {
  await build({ ...shared, platform: "browser", entryPoints: { client }, outdir: "dist/browser" });
  run("node_modules/typescript/bin/tsc", "--project", "tsconfig.build.json");
  const pane = "packages/pane/vite.config.ts";
  if (existsSync(pane)) run("node_modules/vite/bin/vite.js", "build", "--config", pane, "--logLevel", "warn");
}
