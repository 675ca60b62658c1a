// Months of Claude Code transcripts, generated and imported, for the search and usage benchmarks.
// Their text is real prose and code: the documents and declarations in node_modules. ARCHIVE_MB sets their size, and
// ARCHIVE_DIR names a folder that keeps them, and the home that they are imported into, from one run to the next.

import { execFile } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { TestHome } from "../../test/support/cli.ts";
import { figure, timeMs } from "./measure.ts";

/** In the replies of a few chats, spread over all the months. */
export const planted = { word: "Quetzalcoatlus", phrase: "the lighthouse keeper's ledger", han: "灯台守" };

const models = ["claude-sonnet-4-5-20250929", "claude-opus-4-6", "claude-haiku-4-5-20251001"];

let seed = 7;
function below(limit: number) {
  seed = (seed * 48_271) % 0x7fff_ffff;
  return Math.floor((seed / 0x7fff_ffff) * limit);
}

const filesIn = (folder: string) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

function readCorpus() {
  const files = filesIn(join(import.meta.dirname, "../../node_modules/")).filter((name) => /\.(md|d\.ts)$/.test(name));
  const texts = files.sort().flatMap((name) => (statSync(name).isFile() ? [readFileSync(name, "utf8")] : []));
  return texts.filter((text) => text.length > 8000).map((text) => text.slice(0, 100_000));
}

/** One chat of about `bytes`. A message has a line for each of its blocks, and each line repeats its usage. */
function chatLines(corpus: string[], sessionId: string, bytes: number, plants: boolean) {
  const text = (chars: number) => {
    const source = corpus[below(corpus.length)];
    const from = below(source.length - 2 * chars);
    return source.slice(from, from + chars / 4 + below(1.5 * chars)).toWellFormed();
  };
  const lines: string[] = [];
  const model = models[below(models.length)];
  let [written, parentUuid] = [0, null];
  let clock = Date.parse("2026-03-20T00:00:00Z") + below(180 * 86_400) * 1000;
  const add = (type: string, message: object, more = {}) => {
    clock += below(20_000);
    const [uuid, timestamp] = [randomUUID(), new Date(clock).toISOString()];
    const place = { parentUuid, isSidechain: false, cwd: "/home/dev/app", sessionId, version: "2.1.0" };
    const line = JSON.stringify({ ...place, type, message, uuid, timestamp, ...more });
    lines.push(line);
    written += Buffer.byteLength(line) + 1;
    parentUuid = uuid;
  };
  const reply = (stop_reason: string, ...blocks: object[]) => {
    const id = randomBytes(12).toString("hex");
    const usage = {
      input_tokens: 1 + below(20),
      cache_creation_input_tokens: below(4000),
      cache_read_input_tokens: below(150_000),
      output_tokens: 20 + below(900),
    };
    for (const block of blocks) {
      const message = { id: `msg_${id}`, role: "assistant", model, content: [block], stop_reason, usage };
      add("assistant", message, { requestId: `req_${id}` });
    }
  };
  while (written < bytes) {
    add("user", { role: "user", content: `Please look at this: ${text(200)}` });
    for (let steps = 1 + below(12); steps > 0; steps--) {
      const [id, file_path, content] = [`toolu_${randomUUID()}`, `/home/dev/app/src/${below(500)}.ts`, text(3000)];
      reply(
        "tool_use",
        { type: "text", text: text(300) },
        { type: "tool_use", id, name: "Read", input: { file_path } },
      );
      const toolUseResult = { type: "text", file: { filePath: file_path, content } };
      add("user", { role: "user", content: [{ type: "tool_result", tool_use_id: id, content }] }, { toolUseResult });
    }
    const plant = plants && written >= bytes ? ` ${Object.values(planted).join(", ")}.` : "";
    reply("end_turn", { type: "text", text: `Done: ${text(800)}${plant}` });
    if (plants && !plant && written >= bytes) bytes = written + 1;
  }
  return { lines, written };
}

function generate(folder: string) {
  const wanted = Number(process.env.ARCHIVE_MB ?? 1000) * 1e6;
  const corpus = readCorpus();
  let [bytes, chats, plants] = [0, 0, 0];
  while (bytes < wanted) {
    const [id, project] = [randomUUID(), join(folder, "projects", `-home-dev-app${chats++ % 20}`)];
    const planting = plants < (12 * bytes) / wanted;
    // Most chats are short, and a few are some megabytes.
    const { lines, written } = chatLines(corpus, id, 20_000 * 1.06 ** below(100), planting);
    mkdirSync(project, { recursive: true });
    writeFileSync(join(project, `${id}.jsonl`), `${lines.join("\n")}\n`);
    bytes += written;
    plants += Number(planting);
  }
  return { bytes, chats, plants };
}

/** Reading extra certificates, where a machine asks for that, doubles the time that any Node takes to start. */
export const archiveHome = () => new TestHome({ env: { NODE_EXTRA_CA_CERTS: undefined } });

/** A running daemon that has imported the transcripts in `folder`. */
export async function importArchive(home: TestHome) {
  const root = resolve(process.env.ARCHIVE_DIR ?? home.root);
  const [folder, kept, summary] = ["claude", "kept-home", "summary.json"].map((name) => join(root, name));
  mkdirSync(kept, { recursive: true, mode: 0o700 });
  symlinkSync(kept, home.folder);
  if (!existsSync(summary)) writeFileSync(summary, JSON.stringify(generate(folder)));
  const { bytes, chats, plants } = JSON.parse(readFileSync(summary, "utf8"));
  const { pid } = await home.serve();
  const importMs = await timeMs(() => home.ok(["import", folder]));
  const host = await home.connect();
  const catchUpMs = await timeMs(() => host.usage());
  const storeBytes = filesIn(join(home.folder, "insights")).reduce(
    (sum, name) => sum + (statSync(name, { throwIfNoEntry: false })?.size ?? 0),
    0,
  );
  console.log(
    `${figure(bytes / 1e6)} MB in ${chats} chats, imported in ${figure(importMs / 1000)} s. A query straight after that`,
    `took ${figure(catchUpMs / 1000)} s to catch up. Filters and rollups take ${figure(storeBytes / 1e6)} MB.\n`,
  );
  return { folder, host, pid, plants };
}

export const output = async (file: string, args: string[], options = {}) =>
  (await promisify(execFile)(file, args, { maxBuffer: 2 ** 30, ...options })).stdout;

/** The most memory that a process has held, where the system says. */
export function peakMb(pid: number) {
  const status = `/proc/${pid}/status`;
  return existsSync(status) ? figure((/VmHWM:\s*(\d+)/.exec(readFileSync(status, "utf8"))[1] * 1024) / 1e6) : "unknown";
}
