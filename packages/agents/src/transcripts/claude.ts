import { stripVTControlCharacters } from "node:util";
import { type ContentBlock, checksum, headline, isObject, parse, textOf } from "#core";
import { ClaudeAgent, type Delegations, type Place, usageOf } from "./claude-agent.ts";
import { AssistantLine, blocksOf, tagged, toContent, UserLine, withoutInjected } from "./claude-lines.ts";
import type { JsonObject } from "./line.ts";
import { formatMark } from "./marks.ts";
import { Recent } from "./recent.ts";
import {
  type Entry,
  type Format,
  messageStep,
  resultStep,
  type Step,
  stringOf,
  textBlock,
  timeOf,
  titleStep,
  toolStep,
} from "./step.ts";

const stopReasons = new Set(["end_turn", "refusal"]);

/** Reads a Claude Code transcript, or the file of one of its subagents. */
export class ClaudeFormat implements Format {
  readonly #agent: ClaudeAgent;
  readonly #delegations: Delegations;
  /** For each recent line, its subagent, or "". Old transcripts tell subagents apart only by a line's parent. */
  readonly #lines = new Recent<unknown, string>(1024);
  readonly #started = new Recent<string, true>(1024);
  /** A file's summaries may be of other chats. One is a title once the line that it names turns up. */
  readonly #summaries = new Recent<unknown, string>(1024);
  #at: number;
  #title = { text: "", custom: false };
  #promptId: string | undefined;
  /** A slash command is a prompt if the model answers it, and a notice if Claude Code itself does. */
  #command: Extract<Step, { type: "prompt" }> | undefined;
  #shellCallId: string | undefined;
  #compacted: Place | undefined;
  #problem: string | undefined;

  constructor(startedAt: number, delegations: Delegations) {
    this.#at = startedAt;
    this.#delegations = delegations;
    this.#agent = new ClaudeAgent(delegations);
  }

  read(line: JsonObject): Entry | undefined {
    const { type, uuid, timestamp } = line;
    if (type === "summary" || type === "custom-title" || type === "ai-title") return this.#titleLine(line);
    if (type !== "user" && type !== "assistant" && type !== "system" && type !== "attachment") {
      if (line.isSidechain === true) this.#subagentOf(line, "");
      return undefined;
    }
    const at = timeOf(timestamp);
    this.#at = at ?? this.#at;
    this.#problem = undefined;
    const mark = checksum([uuid ?? line.message ?? line.content, at]);
    const id = formatMark(mark);
    const place = { id, cwd: stringOf(line.cwd), subagent: this.#subagentOf(line, id) };
    const said = this.#stepsOf(line, place);
    const steps = said.length > 0 ? [...this.#lead(line, place), ...said] : said;
    const summary = this.#summaries.get(uuid);
    if (summary !== undefined && !this.#title.custom) steps.push(...titleStep(summary, true));
    return steps.length > 0 || this.#problem ? { mark, at: this.#at, steps, problem: this.#problem } : undefined;
  }

  #stepsOf(line: JsonObject, place: Place): Step[] {
    if (line.type === "assistant") return this.#assistant(line, place);
    if (line.type === "user") return this.#user(line, place);
    if (line.type === "system") return this.#system(line, place);
    // What the user types during a turn is handed to the model with the next tool result.
    if (!isObject(line.attachment) || line.attachment.type !== "queued_command") return [];
    const content = blocksOf(line.attachment.prompt).flatMap(toContent);
    return noticeOf(textOf(content), place) ?? userMessage(content, place);
  }

  #subagentOf(line: JsonObject, id: string): string | undefined {
    const subagent = line.isSidechain === true ? stringOf(line.agentId) || this.#lines.get(line.parentUuid) || id : "";
    this.#lines.set(line.uuid, subagent);
    return subagent || undefined;
  }

  /** What has to be said before a line's own steps. */
  #lead(line: JsonObject, { subagent }: Place): Step[] {
    const steps: Step[] = [];
    if (this.#compacted) steps.push({ type: "context.compacted", subagent: this.#compacted.subagent });
    this.#compacted = undefined;
    if (subagent === undefined || this.#started.get(subagent)) return steps;
    this.#started.set(subagent, true);
    const prompt = isObject(line.message) ? textOf(blocksOf(line.message.content).flatMap(toContent)) : "";
    const call = this.#delegations.get(checksum(prompt));
    const title = headline(call?.title ?? prompt, 80) || "Subagent";
    return [...steps, { type: "subagent.started", subagent, title, toolCallId: call?.toolCallId }];
  }

  #titleLine({ type, summary, leafUuid, customTitle, aiTitle }: JsonObject): Entry | undefined {
    const text = stringOf(customTitle ?? aiTitle ?? summary);
    const custom = type === "custom-title";
    if (text === undefined || text === this.#title.text || (this.#title.custom && !custom)) return undefined;
    if (type === "summary" && this.#lines.get(leafUuid) === undefined) {
      this.#summaries.set(leafUuid, text);
      return undefined;
    }
    const mark = checksum([this.#title.text, text]);
    this.#title = { text, custom };
    return { mark, at: this.#at, steps: titleStep(text, true) };
  }

  #assistant(raw: JsonObject, place: Place): Step[] {
    const line = parse(AssistantLine, raw, "assistant line");
    const { content, model, stop_reason: reason } = line.message;
    const failed = raw.isApiErrorMessage === true;
    // Claude Code's own stand-in for a reply, such as "No response requested."
    if (model === "<synthetic>" && !failed) return [];
    const error = failed ? textOf(blocksOf(content).flatMap(toContent)) : "";
    const steps = failed ? [] : this.#agent.reply(line, place);
    const usage = usageOf(line, place);
    if (usage) steps.push(...usage);
    else this.#problem = "its token counts are not whole numbers; the rest of it was read";
    if (failed) steps.push({ type: "notice", level: "error", text: error, subagent: place.subagent });
    if (place.subagent !== undefined) return steps;
    if (this.#command) {
      steps.unshift(this.#command);
      this.#promptId = this.#command.promptId;
      this.#command = undefined;
    }
    if (failed) steps.push(this.#end("error"));
    // Every line of a message may carry its stop reason, the thinking before the text too.
    else if (reason && stopReasons.has(reason) && blocksOf(content).at(-1)?.type === "text")
      steps.push(this.#end(reason));
    return steps;
  }

  #user(line: JsonObject, place: Place): Step[] {
    const blocks = blocksOf(parse(UserLine, line, "user line").message.content);
    const results = blocks.filter(({ type }) => type === "tool_result");
    const steps = results.flatMap((block) => this.#agent.result(block, line.toolUseResult, place));
    if (line.isMeta === true || results.length === blocks.length) return steps;
    const content = blocks.flatMap(toContent).flatMap(withoutInjected);
    if (content.length === 0) return steps;
    const text = textOf(content);
    if (line.isCompactSummary === true) {
      this.#compacted = undefined;
      return [{ type: "context.compacted", summary: text, subagent: place.subagent }];
    }
    if (text.startsWith("[Request interrupted by user")) {
      return place.subagent === undefined ? [...steps, this.#end("cancelled")] : steps;
    }
    if (place.subagent !== undefined || results.length > 0) return [...steps, ...userMessage(content, place)];
    return this.#local(text, place) ?? noticeOf(text, place) ?? this.#prompt(content, place);
  }

  #prompt(content: ContentBlock[], { id }: Place): Step[] {
    this.#promptId = id;
    this.#command = undefined;
    return [{ type: "prompt", promptId: id, content }, ...titleStep(textOf(content), false)];
  }

  /** Slash commands and `!` shell commands, which are written as tagged text. Undefined for any other text. */
  #local(text: string, { id }: Place): Step[] | undefined {
    const tag = /^<(command|local-command|bash)-(name|message|input|stdout|stderr)>/.exec(text);
    if (!tag) return undefined;
    const [, family, part] = tag;
    if (family === "command") {
      const command = `${tagged(text, "command-name")} ${tagged(text, "command-args")}`.trim();
      this.#command = { type: "prompt", promptId: id, content: [textBlock(command)], at: this.#at };
      return [];
    }
    if (part === "input") {
      const command = tagged(text, "bash-input");
      this.#shellCallId = id;
      return [this.#end(), toolStep(id, { title: `! ${command}`, kind: "execute", rawInput: { command } })];
    }
    const streams = [tagged(text, `${family}-stdout`), tagged(text, `${family}-stderr`)];
    const output = stripVTControlCharacters(streams.filter(Boolean).join("\n"));
    if (family === "bash") return [resultStep(this.#shellCallId ?? id, false, output ? [textBlock(output)] : [])];
    const command = textOf(this.#command?.content ?? []);
    this.#command = undefined;
    return output ? [{ type: "notice", text: command ? `${command}: ${output}` : output }] : [];
  }

  #system({ subtype, level, content }: JsonObject, place: Place): Step[] {
    const { subagent } = place;
    if (subtype === "compact_boundary") this.#compacted = place;
    if (subtype === "turn_duration") return subagent === undefined ? [this.#end("end_turn")] : [];
    if (typeof content !== "string") return [];
    if (subtype === "local_command") return this.#local(content, place) ?? [];
    if (level !== "warning" && level !== "error") return [];
    return [{ type: "notice", level, text: stripVTControlCharacters(content), subagent }];
  }

  #end(reason?: string): Step {
    return { type: "end", promptId: this.#promptId, reason };
  }
}

function userMessage(content: ContentBlock[], { id, subagent }: Place): Step[] {
  return content.map((block) => messageStep("user_message", block, id, subagent));
}

/** The end of a background task is written as if the user had said it. */
function noticeOf(text: string, { subagent }: Place): Step[] | undefined {
  if (!text.startsWith("<task-notification>")) return undefined;
  return [{ type: "notice", text: tagged(text, "summary") || "A background task ended.", subagent }];
}
