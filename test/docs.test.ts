import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestHome } from "./support/cli.ts";
import { notes, scratch } from "./support/scratch.ts";

const root = join(import.meta.dirname, "..");
const pages = [
  "README.md",
  ...readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const textOf = (page) => readFileSync(join(root, page), "utf8");
const snippets = pages.flatMap((page) =>
  [...textOf(page).matchAll(/^```js\n(.*?)^```/gms)].map(([, code], i) => ({ page, number: i + 1, code })),
);

const home = new TestHome();
let daemon;
beforeAll(async () => {
  daemon = await home.serve();
  const host = await home.connect();
  for (const id of ["a", "demo"]) await (await host.create({ id })).append(notes(1));
});
afterAll(() => home.close());

/** A project that has afterseq installed, on a machine where every other machine is out of reach. */
function project() {
  const folder = scratch();
  for (const name of ["node_modules", "bin"]) mkdirSync(join(folder, name));
  symlinkSync(root, join(folder, "node_modules/afterseq"));
  symlinkSync(join(root, "node_modules/eventsource"), join(folder, "node_modules/eventsource"));
  for (const name of ["ssh", "docker", "virsh"])
    writeFileSync(join(folder, "bin", name), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  return folder;
}

test.each(snippets)("snippet $number of $page runs, and prints what its comments say", async ({ code }) => {
  const folder = project();
  writeFileSync(join(folder, "snippet.mjs"), code);
  const given = { LINK: daemon.link, API: `${daemon.url}/api/v1`, TOKEN: daemon.token };
  const env = {
    ...home.env,
    ...given,
    PATH: join(folder, "bin") + delimiter + process.env.PATH,
    CODEX_HOME: undefined,
    CLAUDE_CONFIG_DIR: undefined,
  };
  const child = spawn(process.execPath, ["snippet.mjs"], {
    cwd: folder,
    env,
    stdio: ["ignore", "pipe", "pipe"],
    timeout: 40_000,
  });
  let output = "";
  child.stderr.on("data", (text) => (output += text));
  child.stdout.on("data", (text) => {
    output += text;
    // A stream has no end.
    if (code.includes("EventSource")) child.kill("SIGINT");
  });
  const [status, signal] = await once(child, "close");
  expect(status === 0 || signal === "SIGINT", output).toBe(true);
  for (const [, printed] of code.matchAll(/^console\.log\(.*\); \/\/ (\w[\w, ]*)$/gm))
    expect(output.split("\n")).toContain(printed);
});

test("every link between pages leads somewhere", () => {
  const targets = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, path]) => join(dirname(page), path)),
  );
  expect(targets.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});
