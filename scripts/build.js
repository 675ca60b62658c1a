// Builds dist/. With --node, only what Node runs: no types, browser bundle or pane.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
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

/** Leaves out what the quick commands would load and never use. */
const trim = {
  name: "trim",
  setup(plugin) {
    // Commander wants it only for subcommands that are programs of their own.
    plugin.onResolve({ filter: /^node:child_process$/ }, ({ importer, path }) =>
      importer.includes("commander") ? { path, namespace: "unused" } : undefined,
    );
    plugin.onLoad({ filter: /./, namespace: "unused" }, () => ({ contents: "" }));
    // None of our modules is imported only for what it does on loading.
    plugin.onResolve({ filter: /^\..*\.ts$/ }, ({ path, resolveDir, kind }) => ({
      path: join(resolveDir, path),
      sideEffects: kind === "entry-point",
    }));
  },
};

rmSync("dist", { recursive: true, force: true });
const builds = await Promise.all([
  build({
    ...forNode(inlined),
    entryPoints: { afterseq: "packages/cli/src/main.ts" },
    splitting: true,
    // Commander is CommonJS, and requires Node's own modules.
    banner: { js: 'const require = process.getBuiltinModule("module").createRequire(import.meta.url);' },
  }),
  build({ ...forNode([]), entryPoints: ["packages/cli/src/bin.ts"], format: "cjs", outExtension: { ".js": ".cjs" } }),
  build({
    ...forNode([...inlined, "msgpackr"]),
    entryPoints: ["packages/cli/src/quick.ts"],
    format: "cjs",
    plugins: [trim],
    // Without its native helper, which takes longer to load than it saves on a few pages.
    alias: { msgpackr: "./node_modules/msgpackr/index.js" },
    minifyWhitespace: true,
    minifySyntax: true,
    // It is a function for bin.cjs to call, and has no module loader but the `require` that it is given.
    banner: { js: "(function (require, fileUrl) {" },
    footer: { js: "})" },
    define: { ...shared.define, "import.meta.url": "fileUrl" },
    supported: { "dynamic-import": false },
  }),
  // The two share their chunks, and so their classes: an error from one is an instance of the other's.
  build({ ...forNode([]), entryPoints: { host: "packages/cli/src/host.ts", client }, splitting: true }),
]);

// Every function is compiled now, not at its first call. The flag is put back first, since the cache records the flags.
setFlagsFromString("--no-lazy");
const quick = new Script(readFileSync("dist/quick.js", "utf8"), { filename: "quick.js" });
setFlagsFromString("--lazy");
writeFileSync(`dist/quick-${process.version}-${process.platform}-${process.arch}.cache`, quick.createCachedData());

const inputs = builds.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
const notices = [...folders].sort().map((folder) => {
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  return `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(folder, licence), "utf8").trim()}\n`;
});
writeFileSync("dist/LICENSES.txt", ["The command includes code from these packages.\n", ...notices].join("\n---\n\n"));

if (!process.argv.includes("--node")) {
  await build({
    ...shared,
    platform: "browser",
    packages: "external",
    entryPoints: { client },
    outdir: "dist/browser",
  });
  run("node_modules/typescript/bin/tsc", "--project", "tsconfig.build.json");
  run("node_modules/vite/bin/vite.js", "build", "--config", "packages/pane/vite.config.ts", "--logLevel", "warn");
}
