import * as v from "valibot";
import { Count, type Tokens } from "#core";
import { Text, TokenCount } from "./step.ts";

/** Codex counts cached input within input, and reasoning within output. */
const Usage = v.pipe(
  v.object({
    input_tokens: Count,
    cached_input_tokens: TokenCount,
    cache_write_input_tokens: TokenCount,
    output_tokens: Count,
  }),
  v.transform(
    (usage): Tokens => ({
      input: Math.max(0, usage.input_tokens - usage.cached_input_tokens - usage.cache_write_input_tokens),
      output: usage.output_tokens,
      cacheRead: usage.cached_input_tokens,
      cacheWrite: usage.cache_write_input_tokens,
    }),
  ),
);

export const RunningTotal = v.object({
  info: v.nullish(v.object({ total_token_usage: v.nullish(Usage), last_token_usage: v.nullish(Usage) })),
});
export const ResponseRecord = v.object({
  response_id: Text,
  usage: v.nullish(Usage),
  thread_token_usage: v.nullish(Usage),
});

export interface ModelCall {
  usageId: string;
  tokens: Tokens;
}

/**
 * Finds the model calls in Codex's two accounts of usage. A fork copies its parent's lines under new times, so a call
 * is named by the chat that the family began with and by the running total that it led to.
 */
export class CodexUsage {
  readonly #lineage: string;
  #total: Tokens | undefined;
  /** The call that the running total last gave, until a response's own record has been seen. */
  #counted: Tokens | undefined;
  #hasRecords = false;

  constructor(lineage: string) {
    this.#lineage = lineage;
  }

  runningTotal({ info }: v.InferOutput<typeof RunningTotal>, lineId: string): ModelCall | undefined {
    const { total_token_usage: total, last_token_usage: last } = info ?? {};
    const before = this.#total;
    this.#total = total ?? before;
    if (this.#hasRecords) return undefined;
    // With nothing before it, a total may be inherited; one that fell was reset. Either way, `last` is this call.
    const tokens = (total && before && growth(before, total)) ?? last ?? total;
    if (!tokens || Object.values(tokens).every((count) => count === 0)) return undefined;
    this.#counted = tokens;
    return { usageId: this.#idOf(total ? nameOf(total) : lineId), tokens };
  }

  /** Where there are records they are the better account: they also have the calls that compact the context. */
  record(record: v.InferOutput<typeof ResponseRecord>, lineId: string): ModelCall | undefined {
    const { response_id: responseId, usage: tokens, thread_token_usage: total } = record;
    if (!tokens) return undefined;
    const repeats = !this.#hasRecords && !total && this.#counted && nameOf(this.#counted) === nameOf(tokens);
    this.#hasRecords = true;
    if (repeats) return undefined;
    return { usageId: total ? this.#idOf(nameOf(total)) : `codex:${responseId ?? lineId}`, tokens };
  }

  #idOf(name: string): string {
    return `codex:${this.#lineage}:${name}`;
  }
}

const nameOf = ({ input, output, cacheRead, cacheWrite }: Tokens): string =>
  `${input}.${output}.${cacheRead}.${cacheWrite}`;

function growth(before: Tokens, after: Tokens): Tokens | undefined {
  const of = (kind: keyof Tokens): number => after[kind] - before[kind];
  const grown = { input: of("input"), output: of("output"), cacheRead: of("cacheRead"), cacheWrite: of("cacheWrite") };
  return Object.values(grown).every((count) => count >= 0) ? grown : undefined;
}
