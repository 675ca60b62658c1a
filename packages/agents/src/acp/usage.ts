import * as v from "valibot";
import { type ChatEvent, Count, noTokens } from "#core";
import { configOption } from "./config-option.ts";

const count = v.fallback(Count, 0);
const Response = v.object({
  usage: v.object({
    totalTokens: count,
    inputTokens: count,
    outputTokens: count,
    thoughtTokens: count,
    cachedReadTokens: count,
    cachedWriteTokens: count,
  }),
});
const Costed = v.object({ cost: v.object({ amount: v.pipe(v.number(), v.minValue(0)), currency: v.literal("USD") }) });
const Modelled = v.object({ models: v.object({ currentModelId: v.string() }) });
const ClaudeModelled = v.object({ _meta: v.object({ "_claude/model": v.string() }) });

/** Follows what one agent process says of its model and its cost, and makes each turn's report of that. */
export class Meter {
  #model: string | undefined;
  /** The agent's running total as of the last report. */
  totalCost = 0;
  #cost: number | undefined;

  /** Takes an update, or the response that opened the session. */
  observe(said: unknown): void {
    if (v.is(Costed, said)) this.#cost = said.cost.amount;
    if (v.is(Modelled, said)) this.#model = said.models.currentModelId;
    if (v.is(ClaudeModelled, said)) this.#model = said._meta["_claude/model"];
    const model = configOption(said, "model")?.currentValue;
    if (typeof model === "string") this.#model = model;
  }

  /** A resumed session's total goes on from `earlier`, unless the agent has just told otherwise. */
  start(earlier: number): void {
    this.totalCost = Math.min(earlier, this.#cost ?? earlier);
  }

  /** The turn's usage, if the agent told any. */
  report(usageId: string, response: unknown): ChatEvent<"usage.reported"> | undefined {
    const [before, now] = [this.totalCost, this.#cost ?? this.totalCost];
    this.totalCost = now;
    // A total that fell has started again from nothing. One that stands still tells nothing.
    const growth = now < before ? now : now - before;
    const cost = growth > 0 ? Number(growth.toFixed(10)) : undefined;
    const parsed = v.safeParse(Response, response);
    if (!parsed.success && cost === undefined) return undefined;
    const tokens = parsed.success ? tokensOf(parsed.output.usage) : noTokens;
    const [, provider, model] = /^(?:([^/]+)\/)?(.+)$/.exec(this.#model === "default" ? "" : (this.#model ?? "")) ?? [];
    return { type: "usage.reported", usageId, model, provider, tokens, cost };
  }
}

/** Agents differ in whether output includes thought and input includes cache reads. Their total tells. */
function tokensOf(usage: v.InferOutput<typeof Response>["usage"]): ChatEvent<"usage.reported">["tokens"] {
  const { totalTokens, inputTokens, outputTokens, thoughtTokens } = usage;
  const { cachedReadTokens: cacheRead, cachedWriteTokens: cacheWrite } = usage;
  const rest = totalTokens - inputTokens - outputTokens;
  const cached = cacheRead + cacheWrite;
  return {
    input: totalTokens > 0 && rest === 0 && inputTokens >= cached ? inputTokens - cached : inputTokens,
    output: rest === cached + thoughtTokens ? outputTokens + thoughtTokens : outputTokens,
    cacheRead,
    cacheWrite,
  };
}
