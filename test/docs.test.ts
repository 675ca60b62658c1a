// Runs the code in the README and docs/. The blocks under one heading share a shell and a fresh DocsWorld.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { transformSync } from "esbuild";
import { marked } from "marked";
import { afterAll, expect, test } from "vitest";
import { DocsWorld } from "./support/docs-world.ts";
import { hasPostgres, TestPostgres } from "./support/postgres.ts";

/** Pages whose scripts are the files of one app, and the test that builds and runs it. */
const runBy = { "docs/desktop-app.md": "test/desktop-app.test.ts" };

/** By how the block starts. */
const notRun = [
  { page: "README.md", start: "npm start", because: "it runs this suite. `npm run test:package` runs its other lines" },
  { page: "docs/integrations.md", start: "npx acpx", because: "it downloads acpx, which test/acpx.test.ts does once" },
];

const root = join(import.meta.dirname, "..");
const pages = [
  "README.md",
  ...readdirSync(join(root, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const textOf = (path) => readFileSync(join(root, path), "utf8");

function blocksOf(page) {
  const blocks = [];
  let heading;
  marked.walkTokens(marked.lexer(textOf(page)), ({ type, lang = "", text }) => {
    if (type === "heading") heading = text;
    if (type === "code") blocks.push({ page, heading, lang, code: text });
  });
  return blocks;
}

const blocks = pages.flatMap(blocksOf);
const isScript = ({ lang }) => ["js", "jsx", "ts", "tsx"].includes(lang);
const lists = (entry, { page, code }) => entry.page === page && code.startsWith(entry.start);
const runsHere = (block) =>
  (block.lang === "sh" || (isScript(block) && !runBy[block.page])) && !notRun.some((entry) => lists(entry, block));

const sections = new Map();
for (const block of blocks.filter(runsHere)) {
  const name = `"${block.heading}" in ${block.page}`;
  sections.set(name, [...(sections.get(name) ?? []), block]);
}

let postgres;
afterAll(async () => (await postgres)?.close());

/** Gives each database that a section names one of its own, on a scratch server. */
async function databasesFor(text) {
  const urls = new Map();
  for (const named of new Set(text.match(/postgres:\/\/[^\s"'`]+|process\.env\.AFTERSEQ_DB/g))) {
    postgres ??= TestPostgres.create("fsync = off");
    const server = await postgres;
    urls.set(named, JSON.stringify(server.url(await server.database())));
  }
  return (code) =>
    code.replace(/(["'`]?)(postgres:\/\/[^\s"'`]+|process\.env\.AFTERSEQ_DB)\1/g, (_, __, url) => urls.get(url));
}

/** The shell's line for a script. One that listens and closes nothing has no end. */
function lineFor(world, name, { lang, code }) {
  const serves = /\bserve\(/.test(code) && !code.includes(".close(");
  const source = serves ? `${code}\nconsole.log("It serves.");` : code;
  world.write(name, transformSync(source, { loader: lang, jsx: "automatic" }).code);
  return `${serves || code.includes("EventSource") ? "leave " : ""}node ${name}`;
}

const advice = "test/support/docs-world.ts has the machines and sessions that a block may name.";

test.concurrent.for([...sections])(
  "the code under %s runs, and prints what its comments say",
  async ([, blocks], t) => {
    const text = blocks.map(({ code }) => code).join("\n");
    t.skip(/postgres:|AFTERSEQ_DB/.test(text) && !hasPostgres);
    const world = new DocsWorld();
    t.onTestFinished(() => world.close());
    const [withDatabases] = await Promise.all([databasesFor(text), world.prepare(text)]);
    const lines = blocks
      .map((block) => ({ ...block, code: withDatabases(block.code) }))
      .map((block, i) => (isScript(block) ? lineFor(world, `block-${i + 1}.mjs`, block) : block.code));
    const { code, output } = await world.run(lines.join("\n"), 45_000);
    t.expect(code, `${output}\n${advice}`).toBe(0);
    // `peer add` exits with 0 for a peer that it cannot reach.
    t.expect(output).not.toContain("but it is out of reach");
    for (const [, printed] of text.matchAll(/^console\.log\(.*\); \/\/ (\w[\w, ]*)$/gm)) {
      t.expect(output.split("\n")).toContain(printed);
    }
  },
);

test("every other block is text, JSON, run by another test, or listed with why it is not run", () => {
  const accountedFor = (block) => {
    const { page, lang, code } = block;
    if (isScript(block) && runBy[page]) return textOf(runBy[page]).includes(page);
    if (lang === "json") return JSON.parse(code) !== undefined;
    if (lang === "" || lang === "text") return !/^(\$ )?(afterseq|npm|npx|curl) [a-z-]+ /m.test(code);
    return notRun.some((entry) => lists(entry, block));
  };
  expect(blocks.filter((block) => !runsHere(block) && !accountedFor(block))).toEqual([]);
  expect(notRun.filter((entry) => !blocks.some((block) => lists(entry, block)))).toEqual([]);
});

test("every link between pages leads somewhere", () => {
  const targets = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, path]) => join(dirname(page), path)),
  );
  expect(targets.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});
