import * as v from "valibot";
import { checksum, isObject } from "#core";
import { type AssistantLine, blocksOf, Todos, toContent, Usage } from "./claude-lines.ts";
import { describeClaudeTool } from "./claude-tools.ts";
import type { JsonObject } from "./line.ts";
import { Recent } from "./recent.ts";
import { messageStep, planStep, resultStep, type Step, stringOf, textBlock, toolStep } from "./step.ts";

/** The tool calls that start subagents, by a checksum of the prompt. The files of one chat share it. */
export type Delegations = Recent<number, { toolCallId: string; title: string | undefined }>;

/** Where a line stands: what the steps made from it need to know. */
export interface Place {
  /** Names the line. */
  id: string;
  cwd: string | undefined;
  subagent: string | undefined;
}

/** Reads what the model did: messages, tool calls and their results, and plans. */
export class ClaudeAgent {
  readonly #delegations: Delegations;
  /** Calls whose result says no more than the diff or the plan did, unless they failed. */
  readonly #shown = new Recent<string, "diff" | "plan">(256);
  readonly #tasks = new Map<string, { content: string; status: string }>();

  constructor(delegations: Delegations) {
    this.#delegations = delegations;
  }

  reply(line: AssistantLine, place: Place): Step[] {
    return blocksOf(line.message.content).flatMap((block, i) => this.#block(block, `${place.id}.${i}`, place));
  }

  /** `details` is the line's own account of the result. */
  result(block: JsonObject, details: unknown, { subagent }: Place): Step[] {
    const toolCallId = stringOf(block.tool_use_id);
    if (toolCallId === undefined) return [];
    const shown = this.#shown.get(toolCallId);
    if (shown === "plan") return [];
    const failed = block.is_error === true;
    const output = shown && !failed ? [] : blocksOf(block.content).flatMap(toContent);
    const steps = [resultStep(toolCallId, failed, output, subagent)];
    const { id, subject, status } = isObject(details) && isObject(details.task) ? details.task : noFields;
    if (typeof id !== "string" || typeof subject !== "string") return steps;
    this.#tasks.set(id, { content: subject, status: stringOf(status) ?? "pending" });
    return [...steps, this.#taskPlan(subagent)];
  }

  #block(block: JsonObject, messageId: string, place: Place): Step[] {
    const { type, text, thinking } = block;
    if (typeof text === "string") {
      return text === "" ? [] : [messageStep("agent_message", textBlock(text), messageId, place.subagent)];
    }
    if (typeof thinking === "string") {
      return thinking === "" ? [] : [messageStep("agent_thought", textBlock(thinking), messageId, place.subagent)];
    }
    if (typeof type === "string" && type.endsWith("tool_result")) return this.result(block, undefined, place);
    if (typeof block.id !== "string" || typeof block.name !== "string") return [];
    return this.#call(block.id, block.name, isObject(block.input) ? block.input : {}, place);
  }

  #call(toolCallId: string, name: string, input: JsonObject, { cwd, subagent }: Place): Step[] {
    if (name === "TodoWrite" && v.is(Todos, input.todos)) {
      this.#shown.set(toolCallId, "plan");
      return [planStep(input.todos, subagent)];
    }
    if ((name === "Task" || name === "Agent") && typeof input.prompt === "string") {
      this.#delegations.set(checksum(input.prompt), { toolCallId, title: stringOf(input.description) });
    }
    const tool = describeClaudeTool(name, input, cwd);
    if (tool.content) this.#shown.set(toolCallId, "diff");
    const step = toolStep(toolCallId, tool, subagent);
    return name === "TaskUpdate" && this.#updateTask(input) ? [step, this.#taskPlan(subagent)] : [step];
  }

  #updateTask({ taskId, subject, status }: JsonObject): boolean {
    const id = String(taskId);
    const task = this.#tasks.get(id);
    if (!task) return false;
    if (status === "deleted") return this.#tasks.delete(id);
    this.#tasks.set(id, { content: stringOf(subject) ?? task.content, status: stringOf(status) ?? task.status });
    return true;
  }

  /** Each plan lists every task, so the oldest go once there are many. */
  #taskPlan(subagent: string | undefined): Step {
    for (const id of this.#tasks.keys()) if (this.#tasks.size > maxTasks) this.#tasks.delete(id);
    return planStep(this.#tasks.values(), subagent);
  }
}

const maxTasks = 100;
const noFields: JsonObject = {};

/** Undefined if the line's counts are not numbers. */
export function usageOf({ requestId, message }: AssistantLine, place: Place): Step[] | undefined {
  if (!message.usage) return [];
  const { success, output: usage } = v.safeParse(Usage, message.usage);
  if (!success) return undefined;
  const { id, model } = message;
  return [
    {
      type: "usage.reported",
      usageId: `claude:${id ?? place.id}:${requestId ?? ""}`,
      model,
      provider: "anthropic",
      tokens: {
        input: usage.input_tokens,
        output: usage.output_tokens,
        cacheRead: usage.cache_read_input_tokens,
        cacheWrite: usage.cache_creation_input_tokens,
      },
      cacheWriteHour: usage.cache_creation?.ephemeral_1h_input_tokens || undefined,
      subagent: place.subagent,
    },
  ];
}
