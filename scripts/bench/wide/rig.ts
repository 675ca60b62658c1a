import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { daemonEnvironment } from "../../../packages/cli/src/home/launch.ts";
import { bin, TestHome } from "../../../test/support/cli.ts";
import { figure, median, timeMs } from "../measure.ts";
import { fill, type Size } from "./chats.ts";
import { count, linesIn } from "./counting.ts";

export const chosen = new RegExp(process.env.WORK ?? "");

const peakMb = (pid: number) =>
  Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0) / 1000;

interface Timing {
  /** It can be done only once, and later rows count on it: so it is done even if it is not chosen. */
  once?: boolean;
  /** Runs off the clock before each sample. The work is given its result. */
  before?: () => Promise<unknown>;
}

interface CommandTiming extends Timing {
  at?: TestHome;
  /** Gives the arguments that follow those in the row's name, from what `before` gave. */
  more?: (prepared) => string[];
}

/** Two homes, the first filled to one size, and the rows that are timed on them. */
export async function openRig(size: Size, closers: (() => unknown)[]) {
  const closing = (thing) => closers.push(() => thing.close()) && thing;
  // Reading extra certificates slows every Node start alike, which would flatter the ratios.
  const [home, laptop] = [1, 2].map(() => closing(new TestHome({ env: { NODE_EXTRA_CA_CERTS: undefined } })));
  const path = join(home.folder, "journal");
  const turns = await fill(path, size);
  let commandMb = 0;
  let mcp: Client | undefined;

  /** `work` must give `expected`. What is quick is repeated. */
  async function time(name: string, work: (prepared?) => Promise<unknown>, expected: unknown, timing: Timing = {}) {
    const { once = false, before } = timing;
    if (!chosen.test(name)) return once ? work(await before?.()) : undefined;
    if (rig.worker) writeFileSync(`/proc/${rig.worker}/clear_refs`, "5");
    commandMb = 0;
    const samples = [];
    try {
      do {
        const prepared = await before?.();
        samples.push(await timeMs(async () => assert.deepEqual(await work(prepared), expected)));
      } while (!once && samples.length < 5 && samples[0] < 500);
      const memory = [rig.worker && peakMb(rig.worker), commandMb].filter(Boolean).map(figure).join(" + ");
      rig.cells.set(name, [figure(median(samples)), memory]);
    } catch (error) {
      rig.cells.set(name, ["failed", error.message.split("\n")[0]]);
      process.exitCode = 1;
    }
    console.error(name, ...rig.cells.get(name));
  }

  /** Runs Node, and says whether its output ends with what `last` matches, or else counts its lines. */
  async function node(args: string[], last?: RegExp, { env, root } = home) {
    const child = spawn(process.execPath, args, { env, cwd: root, stdio: ["ignore", "pipe", "ignore"] });
    const watch = setInterval(() => (commandMb = Math.max(commandMb, peakMb(child.pid))), 10);
    const ended = once(child, "exit").finally(() => clearInterval(watch));
    let end = [];
    const lines = await count(child.stdout, (bytes) => {
      end = [...end.slice(-1), bytes];
      return linesIn(bytes);
    });
    assert.equal((await ended)[0], 0, args.join(" "));
    return last ? last.test(end.join("")) : lines;
  }

  function command(line: string, expected: RegExp | number, { at, more, ...timing }: CommandTiming = {}) {
    const [last, result] = typeof expected === "number" ? [undefined, expected] : [expected, true];
    const run = (prepared) => node([bin, ...line.split(" "), ...(more?.(prepared) ?? [])], last, at);
    return time(`command: ${line}`, run, result, timing);
  }

  /** Gives a function that calls the REST API of the daemon that runs now, as its owner. */
  function restClient() {
    const { url, ownerToken } = home.daemon;
    const headers = { authorization: `Bearer ${ownerToken}`, "content-type": "application/json" };
    return (route: string, body?: object, method = body ? "POST" : "GET") =>
      fetch(`${url}/api/v1${route}`, { method, headers, body: JSON.stringify(body) });
  }

  /** The result of an MCP tool must have something in `field`. */
  async function tool(name: string, input: object, field: string) {
    if (!mcp) {
      mcp = closing(new Client({ name: "bench", version: "1" }));
      await mcp.connect(new StdioClientTransport({ command: process.execPath, args: [bin, "mcp"], env: home.env }));
    }
    const call = async () => (await mcp.callTool({ name, arguments: input })).structuredContent[field].length > 0;
    await time(`MCP: ${[name, ...Object.values(input)].join(" ")}`, call, true);
  }

  const rig = {
    ...size,
    ...{ home, laptop, path, turns, closing, time, node, command, restClient, tool },
    /** Matches the last prompt of the long chat. */
    lastStep: new RegExp(`step${turns - 1}x`),
    /** By row: its time and its memory. */
    cells: new Map<string, string[]>(),
    /** The daemon whose memory is measured. */
    worker: 0,
    get link() {
      return `${home.daemon.url}/#token=${home.daemon.linkToken}`;
    },
    /** Waits until the daemon has indexed what it holds, so that the next rows do not pay for that. */
    indexed: (at: TestHome = home) => at.ok(["search", "step7x"]),
    async serve(at: TestHome) {
      rig.worker = (await at.serve([], { env: daemonEnvironment })).pid;
    },
  };
  return rig;
}

export type Rig = Awaited<ReturnType<typeof openRig>>;
