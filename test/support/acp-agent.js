// An ACP agent that does what the prompt says, one step after each semicolon. See `steps`; anything else is said back
// as `echo: TEXT`. Flags: --resume and --load offer those ways to take a session up again, with its memory in the
// working folder; --new-id changes its id at each; --no-images; --auto starts in a mode that approves for the user,
// which --mode-option lists as a configuration option, and --never-asks as its only one;
// --signed-out, --hang, --garbage and --die fail at the start.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const has = (flag) => process.argv.includes(`--${flag}`);
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const update = (update) =>
  send({ method: "session/update", params: { sessionId, update } }) || once(process.stdout, "drain");
const chunk = (sessionUpdate, text) => update({ sessionUpdate, content: { type: "text", text } });
const say = (text) => chunk("agent_message_chunk", text);

let sessionId;
let mode = has("auto") ? "auto" : "default";
let memory = { prompts: [], cost: 0 };
let cancel = () => {};
let cancelled = false;
const responses = new Map();
const memoryFile = () => `.acp-${sessionId}.json`;

function request(method, params) {
  const id = randomUUID();
  send({ id, method, params: { sessionId, ...params } });
  return new Promise((resolve) => responses.set(id, resolve));
}

const options = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "reject", name: "Reject", kind: "reject_once" },
];

const steps = {
  /** Wants a permission for a tool call. */
  async ask(title) {
    const toolCall = {
      toolCallId: randomUUID(),
      title: title || "Run it?",
      kind: "execute",
      rawInput: { command: "make" },
    };
    update({ sessionUpdate: "tool_call", ...toolCall, status: "pending" });
    const { outcome } = await request("session/request_permission", { toolCall, options });
    const status = outcome.optionId === "allow" ? "completed" : "failed";
    update({ sessionUpdate: "tool_call_update", toolCallId: toolCall.toolCallId, status });
    say(`answer: ${outcome.optionId ?? "none"}`);
  },
  async question(message) {
    const requestedSchema = { type: "object", properties: { answer: { type: "string" } } };
    const { content } = await request("elicitation/create", {
      mode: "form",
      message: message || "Which?",
      requestedSchema,
    });
    say(`answer: ${content?.answer ?? "none"}`);
  },
  /** Sends any request, as JSON `{ method, params }`, and says the response. */
  async request(json) {
    const { method, params } = JSON.parse(json);
    say(JSON.stringify(await request(method, params)));
  },
  /** Sends any update, as JSON. */
  update: (json) => update(JSON.parse(json)),
  async chunks(count) {
    for (let i = 1; i <= Number(count); i++) await say(`${i} `);
  },
  /** `stream COUNT GAP_MS` says the monotonic clock, in nanoseconds. */
  async stream(rest) {
    const [count, gapMs] = rest.split(" ").map(Number);
    for (let i = 0; i < count && !cancelled; i++) {
      await sleep(gapMs * (0.5 + Math.random()));
      say(`${process.hrtime.bigint()} `);
    }
  },
  /** A tool that reports all its output so far, that many times. */
  async output(count) {
    let text = "";
    update({ sessionUpdate: "tool_call", toolCallId: "t", title: "Build", status: "in_progress" });
    for (let i = 1; i <= Number(count); i++) {
      text += `${randomUUID()} ${randomUUID()}\n`;
      const status = i === Number(count) ? "completed" : "in_progress";
      const content = [{ type: "content", content: { type: "text", text } }];
      await update({ sessionUpdate: "tool_call_update", toolCallId: "t", status, content });
    }
  },
  /** An emoji in two chunks, then one whose bytes are in two writes. */
  async emoji() {
    say("\ud83d");
    say("\ude00");
    const content = { type: "text", text: "🎉" };
    const params = { sessionId, update: { sessionUpdate: "agent_message_chunk", content } };
    const line = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", method: "session/update", params })}\n`);
    process.stdout.write(line.subarray(0, line.indexOf("🎉") + 2));
    await sleep(20);
    process.stdout.write(line.subarray(line.indexOf("🎉") + 2));
  },
  /** Goes on under another session id. */
  rename() {
    sessionId = randomUUID();
  },
  /** Adds to the session's running cost. */
  cost(amount) {
    memory.cost += Number(amount);
    update({ sessionUpdate: "usage_update", used: 1, size: 100, cost: { amount: memory.cost, currency: "USD" } });
  },
  /** Says what it knows, as JSON. */
  report: () => say(JSON.stringify({ pid: process.pid, cwd: process.cwd(), env: process.env, mode, ...memory })),
  /** Starts processes that ignore SIGTERM, in its group and in one of their own, and says their pids and its own. */
  async spawn() {
    const children = [false, true].map((detached) =>
      spawn("sh", ["-c", "trap '' TERM; echo; exec sleep 120"], { detached }),
    );
    await Promise.all(children.map(({ stdout }) => once(stdout, "data")));
    say(JSON.stringify([process.pid, ...children.map(({ pid }) => pid)]));
  },
  hang: () => new Promise((resolve) => (cancel = resolve)),
  /** Ignores a cancel. */
  stall: () => new Promise(() => {}),
  fail() {
    throw { code: -32603, message: "The model is overloaded" };
  },
  crash() {
    console.error("out of memory");
    process.exit(3);
  },
};

function opened() {
  const configOptions = [
    { id: "model", category: "model", type: "select", name: "Model", currentValue: "acme/m1", options: [] },
  ];
  const ids = has("never-asks") ? ["auto"] : ["auto", "default", "plan"];
  if (!has("mode-option")) {
    return {
      sessionId,
      configOptions,
      modes: { currentModeId: mode, availableModes: ids.map((id) => ({ id, name: id })) },
    };
  }
  const options = [{ group: "all", name: "All", options: ids.map((value) => ({ value, name: value })) }];
  configOptions.push({ id: "approvals", category: "mode", type: "select", name: "Mode", currentValue: mode, options });
  return { sessionId, configOptions };
}

function recall(params) {
  sessionId = params.sessionId;
  if (!existsSync(memoryFile())) throw { code: -32002, message: "Resource not found" };
  memory = JSON.parse(readFileSync(memoryFile(), "utf8"));
  if (has("new-id")) steps.rename();
}

const methods = {
  initialize: () => ({
    protocolVersion: 1,
    agentCapabilities: {
      loadSession: has("load"),
      sessionCapabilities: has("resume") ? { resume: {} } : {},
      promptCapabilities: { image: !has("no-images") },
    },
  }),
  "session/new"() {
    if (has("signed-out")) throw { code: -32000, message: "Authentication required" };
    steps.rename();
    return opened();
  },
  "session/resume"(params) {
    recall(params);
    return opened();
  },
  "session/load"(params) {
    recall(params);
    for (const prompt of memory.prompts) {
      chunk("user_message_chunk", prompt.at(-1).text);
      say("replayed");
    }
    return opened();
  },
  "session/set_mode"({ modeId }) {
    mode = modeId;
    return {};
  },
  "session/set_config_option"({ configId, value }) {
    if (configId === "approvals") mode = value;
    return opened();
  },
  async "session/prompt"({ prompt }) {
    const text = prompt.findLast(({ type }) => type === "text")?.text ?? "";
    const script = prompt.find((block) => block.type === "text" && !block.text.includes("<transcript>"))?.text ?? text;
    cancelled = false;
    memory.prompts.push(prompt);
    chunk("user_message_chunk", script);
    for (const step of script.split(/;\s*/)) {
      const [, verb, rest] = /^(\S*) ?(.*)$/s.exec(step);
      if (!cancelled) await (Object.hasOwn(steps, verb) ? steps[verb](rest) : say(`echo: ${step}`));
    }
    if (has("resume") || has("load")) writeFileSync(memoryFile(), JSON.stringify(memory));
    const usage = { inputTokens: 100, outputTokens: 20, cachedReadTokens: 5, totalTokens: 125 };
    return { stopReason: cancelled ? "cancelled" : "end_turn", usage };
  },
  "session/cancel"() {
    cancelled = true;
    cancel();
  },
};

if (has("hang") || has("die") || has("garbage")) console.error("warming up");
if (has("die")) process.exit(2);
if (has("garbage")) setInterval(() => console.log("Welcome!\n".repeat(10_000)), 1);
else console.log("A banner, which is not ACP.");

createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (has("hang") || has("garbage")) return;
    if (!method) return responses.get(id)(result ?? error);
    try {
      const result = await methods[method](params);
      if (id !== undefined) send({ id, result });
    } catch ({ code = -32603, message }) {
      send({ id, error: { code, message } });
    }
  });
