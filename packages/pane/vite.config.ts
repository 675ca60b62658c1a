import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineConfig, type Plugin } from "vite";

const here = (path: string): string => join(import.meta.dirname, path);
const worker = "service-worker";

/**
 * msgpackr makes its readers with `new Function`, which the content security policy forbids. Its own no-eval build is
 * this same replacement, but as CommonJS, from which nothing unused can be dropped.
 */
const noEval: Plugin = {
  name: "no-eval",
  transform: {
    filter: { id: /msgpackr\/unpack\.js$/ },
    handler: (code) => code.replace("new Function(", "new BlockedFunction("),
  },
};

/** Tells the service worker which files make the shell. Its bytes then change with theirs, which starts an update. */
const shellList: Plugin = {
  name: "shell-list",
  generateBundle: {
    order: "post",
    handler(_, bundle) {
      const built = Object.keys(bundle).filter((file) => file !== `${worker}.js`);
      const copied = readdirSync(here("public"));
      const hash = createHash("sha256").update(built.join());
      for (const file of ["index.html", ...copied.map((each) => `public/${each}`)])
        hash.update(readFileSync(here(file)));
      const files = [...built.map((file) => (file === "index.html" ? "./" : file)), ...copied];
      const chunk = bundle[`${worker}.js`];
      if (chunk?.type !== "chunk") throw new Error("The service worker was not built.");
      chunk.code = `const shell=${JSON.stringify({ version: hash.digest("hex").slice(0, 16), files })};${chunk.code}`;
    },
  },
};

export default defineConfig({
  root: import.meta.dirname,
  // Relative, so that a proxy may serve the pane under any path.
  base: "./",
  plugins: [noEval, shellList],
  define: { AFTERSEQ_VERSION: JSON.stringify(JSON.parse(readFileSync(here("../../package.json"), "utf8")).version) },
  resolve: {
    alias: {
      "afterseq/client": here("../client/src/public.ts"),

      buffer: here("src/no-buffer.cjs"),
    },
  },
  build: {
    outDir: here("../../dist/pane"),
    emptyOutDir: true,
    target: "es2023",
    modulePreload: false,
    chunkSizeWarningLimit: 700,
    rolldownOptions: {
      input: { pane: here("index.html"), [worker]: here(`src/${worker}.ts`) },
      output: { entryFileNames: ({ name }) => (name === worker ? "[name].js" : "assets/[name]-[hash].js") },
    },
  },
});
