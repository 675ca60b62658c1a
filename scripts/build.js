// Builds dist/. With --node, only what Node runs: no types, browser bundle or pane.

import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const { version, dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const run = (script, ...args) => execFileSync(process.execPath, [script, ...args], { stdio: ["ignore", 2, 2] });

const shared = {
  bundle: true,
  format: "esm",
  target: "es2023",
  logLevel: "warning",
  define: { AFTERSEQ_VERSION: JSON.stringify(version) },
  // The aliases in tsconfig.json name the Node variants. Without them, package.json's `imports` choose by platform.
  tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: false } },
};
const client = "packages/client/src/public.ts";

/** Every command loads these, and finding their files takes longer than running them. */
const inlined = ["commander", "env-paths", "p-queue", "picocolors", "valibot"];
const forNode = (bundled) => ({
  ...shared,
  platform: "node",
  outdir: "dist",
  metafile: true,
  external: Object.keys(dependencies).filter((name) => !bundled.includes(name)),
});
/** Commander is CommonJS, and requires Node's own modules. */
const banner = { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' };

rmSync("dist", { recursive: true, force: true });
const builds = await Promise.all([
  build({
    ...forNode(inlined),
    entryPoints: { afterseq: "packages/cli/src/bin.ts", main: "packages/cli/src/main.ts" },
    splitting: true,
    banner,
  }),
  build({
    ...forNode([...inlined, "msgpackr"]),
    entryPoints: { quick: "packages/cli/src/quick.ts" },
    // Without its native helper, which takes longer to load than it saves on a few pages.
    alias: { msgpackr: "./node_modules/msgpackr/index.js" },
    minifyWhitespace: true,
    minifySyntax: true,
    banner,
  }),
  // The two share their chunks, and so their classes: an error from one is an instance of the other's.
  build({ ...forNode([]), entryPoints: { host: "packages/cli/src/host.ts", client }, splitting: true }),
]);

const inputs = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
const notices = [...folders].sort().map((folder) => {
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  return `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(folder, licence), "utf8").trim()}\n`;
});
writeFileSync("dist/LICENSES.txt", ["The command includes code from these packages.\n", ...notices].join("\n---\n\n"));

if (!process.argv.includes("--node")) {
  await build({ ...shared, platform: "browser", packages: "external", entryPoints: { client }, outdir: "dist/browser" });
  run("node_modules/typescript/bin/tsc", "--project", "tsconfig.build.json");
  const pane = "packages/pane/vite.config.ts";
  if (existsSync(pane)) run("node_modules/vite/bin/vite.js", "build", "--config", pane, "--logLevel", "warn");
}
