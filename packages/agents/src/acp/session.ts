import type { ClientConnection, InitializeResponse, PromptCapabilities } from "@agentclientprotocol/sdk";
import * as v from "valibot";
import { agentLimits, type ContentBlock, isObject, parse, systemRuntime, textOf, version, within } from "#core";
import type { Output, Turn, Update } from "../runner/agent.ts";
import { connect, failureOf } from "./connection.ts";
import { modeRequest } from "./modes.ts";
import type { AgentProcess } from "./process.ts";
import { respond } from "./requests.ts";
import { Meter } from "./usage.ts";

export interface SessionOptions {
  cwd: string;
  mode: string | undefined;
  startMs: number;
}

const protocolVersion = 1;
const startSteps = 60;
/** The ids that a row lists, which has little room. */
const maxListedIds = 16;
const Opened = v.looseObject({ sessionId: v.pipe(v.string(), v.nonEmpty(), v.maxLength(200)) });
/** The kinds of block that an agent takes only if it says so. */
const optionalBlocks = new Map<string, { capability: keyof PromptCapabilities; name: string }>([
  ["image", { capability: "image", name: "images" }],
  ["audio", { capability: "audio", name: "audio" }],
  ["resource", { capability: "embeddedContext", name: "attached files" }],
]);

/** One process of an agent, with the one session that it has for us. After any failure it is of no more use. */
export class AcpSession {
  readonly #process: AgentProcess;
  readonly #output: Output;
  readonly #options: SessionOptions;
  readonly #connecting: Promise<ClientConnection>;
  readonly #meter = new Meter();
  readonly #toolTitles = new Map<string, string>();
  #id: string | undefined;
  #takes: PromptCapabilities = {};
  #alive = true;
  /** From asking for an old session until the first prompt, what the agent says is history that the journal has. */
  #replaying = false;
  /** The transcript that goes with the first prompt. */
  #briefing = "";
  /** Whether the row says that this session of the agent's holds the whole chat. */
  #resumable = false;
  #current: { turn: Turn; sent: string } | undefined;

  /** `output` takes what is said between turns. */
  constructor(process: AgentProcess, output: Output, options: SessionOptions) {
    this.#process = process;
    this.#output = output;
    this.#options = options;
    void process.exited.then(() => {
      this.#alive = false;
    });
    this.#connecting = connect(process, {
      update: (update) => this.#onUpdate(update),
      request: (method, params, withdrawn) => {
        const turn = this.#current?.turn;
        return respond(method, params, async (request) => turn?.ask(request, withdrawn), this.#toolTitles);
      },
    });
    void this.#connecting.then(({ closed }) => closed.then(() => this.close()));
  }

  /** Whether it can take this turn: it runs, and no other host's agent has had the chat meanwhile. */
  continues({ row }: Turn): boolean {
    return this.#alive && this.#resumable && row.metadata.agentResumeId === this.#id;
  }

  async prompt(turn: Turn): Promise<string> {
    const cancel = (): void => void this.#cancel();
    turn.signal.addEventListener("abort", cancel);
    try {
      const { agent } = await this.#connecting;
      const sessionId = this.#id ?? (await this.#start(turn));
      const prompt = this.#promptOf(turn);
      if (turn.signal.aborted) return "cancelled";
      this.#replaying = false;
      this.#current = { turn, sent: textOf(prompt) };
      const response = await agent.request<unknown>("session/prompt", { sessionId, prompt });
      const reason = isObject(response) && typeof response.stopReason === "string" ? response.stopReason : "end_turn";
      if (reason !== "cancelled") this.#markResumable(turn);
      this.#report(turn, response);
      return reason;
    } catch (error) {
      this.#report(turn, undefined);
      await this.close();
      throw this.#process.error(failureOf(error));
    } finally {
      this.#current = undefined;
      this.#toolTitles.clear();
    }
  }

  async close(): Promise<void> {
    this.#alive = false;
    await this.#process.stop();
    (await this.#connecting).close();
  }

  async #cancel(): Promise<void> {
    if (!this.#current) return this.close();
    const { agent } = await this.#connecting;
    await agent.notify("session/cancel", { sessionId: this.#id }).catch(() => {});
  }

  async #start(turn: Turn): Promise<string> {
    const { id, resumed } = await this.#inTime(this.#open(turn.row.metadata.agentResumeId));
    this.#id = id;
    this.#meter.start(resumed ? Number(turn.row.metadata.agentCost) || 0 : 0);
    this.#briefing = resumed ? "" : (await turn.briefing()).text;
    const context = resumed ? "native" : this.#briefing ? "transcript" : "new";
    void turn.write({ type: "agent.started", agentSessionId: id, context });
    const ids = turn.row.metadata.agentSessionId?.split(",") ?? [];
    if (!ids.includes(id)) {
      const agentSessionId = [...ids, id].slice(-maxListedIds).join(",");
      void turn.write({ type: "session.updated", metadata: { agentSessionId } });
    }
    this.#resumable = resumed && id === turn.row.metadata.agentResumeId;
    return id;
  }

  /** Counts in short steps, so that however long the machine is paused counts as one. */
  async #inTime<T>(opening: Promise<T>): Promise<T> {
    const { startMs } = this.#options;
    const stepMs = startMs / startSteps;
    for (let step = 0, straySteps = 0; step < startSteps; step++) {
      const opened = await within(systemRuntime, stepMs, opening);
      if (opened !== undefined) return opened;
      // A banner is soon followed by an answer.
      if (this.#process.onlyStray && ++straySteps > startSteps / 6) throw new Error("does not speak ACP");
    }
    throw new Error(`did not start: it gave no answer in ${startMs / 1000} seconds`);
  }

  async #open(oldId: string | undefined): Promise<{ id: string; resumed: boolean }> {
    const { agent, signal } = await this.#connecting;
    const hello: InitializeResponse | null = await agent.request("initialize", {
      protocolVersion,
      clientInfo: { name: "afterseq", version },
      clientCapabilities: { elicitation: { form: {} } },
    });
    if (hello?.protocolVersion !== protocolVersion) {
      throw new Error(`speaks version ${hello?.protocolVersion} of ACP, and afterseq speaks ${protocolVersion}`);
    }
    const { loadSession, sessionCapabilities, promptCapabilities } = hello.agentCapabilities ?? {};
    this.#takes = promptCapabilities ?? {};
    const place = { cwd: this.#options.cwd, mcpServers: [] };
    const ways =
      oldId === undefined ? [] : [sessionCapabilities?.resume && "session/resume", loadSession && "session/load"];
    let response: unknown;
    for (const method of ways) {
      if (!method || response !== undefined) continue;
      this.#replaying = true;
      response = await agent.request<unknown>(method, { ...place, sessionId: oldId }).then(
        (result) => ({ sessionId: oldId, ...(isObject(result) && result) }),
        (error) => (signal.aborted ? Promise.reject(error) : undefined),
      );
    }
    const resumed = response !== undefined;
    this.#replaying = resumed;
    response ??= await agent.request("session/new", place);
    const { sessionId } = parse(Opened, response, "session from the agent");
    this.#meter.observe(response);
    const [method, params] = modeRequest(response, this.#options.mode) ?? [];
    if (method) await agent.request(method, { sessionId, ...params });
    return { id: sessionId, resumed };
  }

  #promptOf(turn: Turn): ContentBlock[] {
    const refused = new Set<string>();
    const blocks = turn.content.map((block) => {
      const optional = optionalBlocks.get(block.type);
      if (!optional || this.#takes[optional.capability] === true) return block;
      const { uri, text } = isObject(block.resource) ? block.resource : block;
      if (typeof text === "string") return { type: "text", text: `${uri ?? "An attachment"}:\n${text}` };
      refused.add(optional.name);
      return { type: "text", text: `[An attachment (${block.type}) was left out.]` };
    });
    for (const name of refused) {
      void turn.write({ type: "notice", level: "warning", text: `This agent takes no ${name}, so it was sent none.` });
    }
    const briefing = this.#briefing ? [{ type: "text", text: `${this.#briefing}\n\nThe user's new message:\n` }] : [];
    this.#briefing = "";
    return [...briefing, ...blocks];
  }

  #onUpdate(update: Update): Promise<void> | undefined {
    const { sessionUpdate: kind, toolCallId, title, content } = update;
    if (kind === "usage_update" || kind === "config_option_update") this.#meter.observe(update);
    if (this.#replaying) return undefined;
    if (!this.#current) return this.#output.update(update);
    const { turn, sent } = this.#current;
    const text = isObject(content) && typeof content.text === "string" ? content.text : "";
    if (kind === "user_message_chunk" && (sent.includes(text) || text.includes(textOf(turn.content)))) return undefined;
    if (kind === "agent_message_chunk" || kind === "tool_call") this.#markResumable(turn);
    if (typeof toolCallId === "string" && typeof title === "string") {
      if (this.#toolTitles.size >= agentLimits.waitingRequests) this.#toolTitles.clear();
      this.#toolTitles.set(toolCallId, title.slice(0, 1000));
    }
    return turn.update(update);
  }

  /** Only once the agent has replied is it sure to have the prompt, and the transcript that came with it. */
  #markResumable(turn: Turn): void {
    if (this.#resumable) return;
    this.#resumable = true;
    void turn.write({ type: "session.updated", metadata: { agentResumeId: this.#id } });
  }

  #report(turn: Turn, response: unknown): void {
    const usage = this.#meter.report(`acp:${systemRuntime.newId()}`, response);
    if (usage) void turn.write(usage);
    const agentCost = String(this.#meter.totalCost);
    if (this.#id === undefined || agentCost === (turn.row.metadata.agentCost ?? "0")) return;
    void turn.write({ type: "session.updated", metadata: { agentCost } });
  }
}
