import * as v from "valibot";
import { type ContentBlock, checksum, isObject, parse, textOf } from "#core";
import { contentOf, describeCodexTool, readOutput } from "./codex-tools.ts";
import { CodexUsage, type ModelCall, ResponseRecord, RunningTotal } from "./codex-usage.ts";
import { type JsonObject, parseObject } from "./line.ts";
import { formatMark } from "./marks.ts";
import { Recent } from "./recent.ts";
import {
  type Entry,
  type Format,
  messageStep,
  planStep,
  resultStep,
  type Step,
  stringOf,
  timeOf,
  titleStep,
  toolStep,
} from "./step.ts";

const Plan = v.array(v.object({ step: v.string(), status: v.string() }));

/** Codex writes most text twice: as an item for the model, and as an event for the screen. */
type Channel = "item" | "event";
type Speech = "user_message" | "agent_message" | "agent_thought";

/** Context that Codex hands to the model in the user's name. */
const injected =
  /^\s*(# AGENTS\.md instructions|Warning: (apply_patch|The maximum number)|<\/?image\b[^>]*>\s*$|<([a-z]+[_ ][a-z_ ]+|skill|INSTRUCTIONS)\b[^>]*>[\s\S]*<\/\3>\s*$)/;
/** An editor puts the open files before this heading, and what the user wrote after it. */
const requestHeading = "## My request for Codex:";

/** Reads a Codex rollout. */
export class CodexFormat implements Format {
  readonly #usage: CodexUsage;
  /** For each kind of text, the channel that is ahead, and by how many texts. */
  readonly #ahead = new Map<Speech, { channel: Channel; count: number }>();
  /** Calls whose result says no more than the diff or the plan did, unless they failed. */
  readonly #shown = new Recent<string, "diff" | "plan">(256);
  #at: number;
  #id = "";
  #model: string | undefined;
  #provider: string | undefined;
  #cwd: string | undefined;
  #promptId: string | undefined;
  #error: string | undefined;
  /** How often each line came in the present millisecond. A fork writes all that it copies at once, the same words twice too. */
  readonly #sameTime = new Recent<number, number>(65_536);
  /** Until then, lines are a copy of a parent that the file does not name, and their usage is that parent's. */
  #ownFrom: number | undefined;

  /** `lineage` is the chat that this one was forked from, however many forks ago; undefined if it names none. */
  constructor(id: string, startedAt: number, lineage: string | undefined) {
    this.#at = startedAt;
    this.#ownFrom = lineage === undefined ? undefined : 0;
    this.#usage = new CodexUsage(lineage ?? id);
  }

  read(line: JsonObject): Entry | undefined {
    // The first releases wrote bare items, with no time.
    const { type, timestamp, payload } =
      "payload" in line ? line : { type: "response_item", payload: line, timestamp: 0 };
    if (!isObject(payload)) return undefined;
    const written = timeOf(timestamp);
    const at = written || this.#at;
    if (at !== this.#at) this.#sameTime.clear();
    this.#at = at;
    this.#ownFrom ??= type === "session_meta" ? (timeOf(payload.timestamp) ?? written ?? 0) : 0;
    if (at >= this.#ownFrom && type !== "session_meta") this.#ownFrom = 0;
    let mark = checksum([written, type, payload.type, payload.call_id ?? identityOf(payload)]);
    const repeats = this.#sameTime.get(mark) ?? 0;
    this.#sameTime.set(mark, repeats + 1);
    if (repeats > 0) mark = checksum([mark, repeats]);
    this.#id = formatMark(mark);
    const steps = this.#stepsOf(type, payload);
    return steps.length > 0 ? { mark, at, steps } : undefined;
  }

  #stepsOf(type: unknown, payload: JsonObject): Step[] {
    switch (type) {
      case "response_item":
        return this.#item(payload);
      case "event_msg":
        return this.#event(payload);
      case "session_meta":
      case "turn_context":
        this.#model = stringOf(payload.model) ?? this.#model;
        this.#provider ??= stringOf(payload.model_provider);
        this.#cwd = stringOf(payload.cwd) ?? this.#cwd;
        return [];
      case "token_usage_record":
        return this.#used(this.#usage.record(parse(ResponseRecord, payload, "usage record"), this.#id));
      case "compacted":
        return [{ type: "context.compacted", summary: stringOf(payload.message) || undefined }];
      default:
        return [];
    }
  }

  #item(item: JsonObject): Step[] {
    const callId = stringOf(item.call_id) ?? this.#id;
    const action = isObject(item.action) ? item.action : {};
    switch (item.type) {
      case "message": {
        const content = contentOf(item.content);
        if (item.role === "assistant") return this.#say("agent_message", "item", content);
        if (item.role !== "user") return [];
        return this.#prompt(
          "item",
          content.filter(({ text }) => typeof text !== "string" || !injected.test(text)),
        );
      }
      case "reasoning":
        return this.#think("item", [...contentOf(item.summary), ...contentOf(item.content)]);
      case "function_call":
      case "custom_tool_call": {
        const text = stringOf(item.arguments ?? item.input) ?? "";
        return this.#call(callId, String(item.name), (item.type === "function_call" && parseObject(text)) || text);
      }
      case "local_shell_call":
        return this.#call(callId, "shell", action);
      case "web_search_call":
        return [toolStep(callId, describeCodexTool("web_search", action, this.#cwd), undefined, "completed")];
      case "function_call_output":
      case "custom_tool_call_output": {
        const shown = this.#shown.get(callId);
        const { failed, content } = readOutput(item.output);
        return shown === "plan" ? [] : [resultStep(callId, failed, shown && !failed ? [] : content)];
      }
      default:
        return [];
    }
  }

  #event(event: JsonObject): Step[] {
    switch (event.type) {
      case "token_count":
        return this.#used(this.#usage.runningTotal(parse(RunningTotal, event, "token count"), this.#id));
      case "user_message": {
        const images = Array.isArray(event.images) ? event.images.map((url: unknown) => ({ image_url: url })) : [];
        return this.#prompt("event", contentOf([event.message, ...images]));
      }
      case "agent_message":
        return this.#say("agent_message", "event", contentOf(event.message));
      case "agent_reasoning":
      case "agent_reasoning_raw_content":
        return this.#think("event", contentOf(event.text));
      case "item_completed": {
        const item = isObject(event.item) ? event.item : {};
        if (item.type === "UserMessage") return this.#prompt("event", contentOf(item.content));
        if (item.type === "Reasoning") return this.#think("event", contentOf(item.summary_text));
        return item.type === "AgentMessage" ? this.#say("agent_message", "event", contentOf(item.content)) : [];
      }
      case "error":
        this.#error = stringOf(event.message);
        return this.#error ? [{ type: "notice", level: "error", text: this.#error }] : [];
      case "task_complete":
      case "turn_complete": {
        const error = isObject(event.error) ? stringOf(event.error.message) : undefined;
        const failed = error !== undefined || (this.#error !== undefined && !event.last_agent_message);
        return this.#end(failed ? "error" : "end_turn", error);
      }
      case "turn_aborted":
        return this.#end("cancelled");
      case "thread_name_updated":
        return titleStep(stringOf(event.thread_name) ?? "", true);
      case "thread_rolled_back":
        return [{ type: "notice", text: `The agent forgot the last ${Number(event.num_turns) || 1} of these turns.` }];
      default:
        return [];
    }
  }

  /** Whether this is the second telling of a text. The two can differ in their markup, so they are paired by count. */
  #isTwin(speech: Speech, channel: Channel): boolean {
    const ahead = this.#ahead.get(speech);
    if (!ahead || ahead.count === 0) {
      this.#ahead.set(speech, { channel, count: 1 });
      return false;
    }
    ahead.count += ahead.channel === channel ? 1 : -1;
    return ahead.channel !== channel;
  }

  #prompt(channel: Channel, content: ContentBlock[]): Step[] {
    if (content.length === 0 || this.#isTwin("user_message", channel)) return [];
    this.#ahead.delete("agent_message");
    this.#ahead.delete("agent_thought");
    this.#promptId = this.#id;
    this.#error = undefined;
    const request = textOf(content).split(requestHeading).at(-1) ?? "";
    return [{ type: "prompt", promptId: this.#id, content }, ...titleStep(request, false)];
  }

  #say(speech: Speech, channel: Channel, content: ContentBlock[], messageId = this.#id): Step[] {
    if (content.length === 0 || this.#isTwin(speech, channel)) return [];
    this.#ahead.delete("user_message");
    return content.map((block) => messageStep(speech, block, messageId));
  }

  /** An item holds several thoughts where an event holds one. */
  #think(channel: Channel, thoughts: ContentBlock[]): Step[] {
    return thoughts.flatMap((thought, i) => this.#say("agent_thought", channel, [thought], `${this.#id}.${i}`));
  }

  #call(callId: string, name: string, input: JsonObject | string): Step[] {
    if (name === "update_plan" && isObject(input) && v.is(Plan, input.plan)) {
      this.#shown.set(callId, "plan");
      return [planStep(input.plan.map(({ step, status }) => ({ content: step, status })))];
    }
    const tool = describeCodexTool(name, input, this.#cwd);
    if (tool.content) this.#shown.set(callId, "diff");
    return [toolStep(callId, tool)];
  }

  #used(call: ModelCall | undefined): Step[] {
    if (!call || this.#ownFrom !== 0) return [];
    return [{ type: "usage.reported", ...call, model: this.#model, provider: this.#provider ?? "openai" }];
  }

  #end(reason: string, error?: string): Step[] {
    this.#ahead.clear();
    return [{ type: "end", promptId: this.#promptId, reason, error }];
  }
}

/** Enough of a line to tell it from the others of its millisecond. */
function identityOf(payload: JsonObject): unknown {
  const { content, message, text, summary, item, info, usage, action, turn_id: turnId, thread_name: name } = payload;
  return content ?? message ?? text ?? summary ?? item ?? info ?? usage ?? action ?? turnId ?? name;
}
