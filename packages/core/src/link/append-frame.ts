// A tick's appends travel as one frame, in columns, and name their sessions by number. With a frame each, checking the
// frames would cost the host more than storing the events.

import * as v from "valibot";
import { AfterseqError, parse } from "../error.ts";
import { limits } from "../limits.ts";
import { FormList, formed, maxChunkChars, unformed } from "../records/chunk-json.ts";
import { Count, Counts } from "../records/cursor.ts";
import { AppendRequest } from "../source.ts";

export const AppendFrame = v.object({
  kind: v.literal("append"),
  id: Count,
  /** Sessions that the link has not named yet. They get the numbers from `firstSlot`, and later ones are forgotten. */
  named: v.array(v.unknown()),
  firstSlot: Count,
  /** For each append: its session's number, its form's or else 0, and the length of its part of `text`. */
  slots: Counts,
  picks: Counts,
  lengths: Counts,
  forms: v.array(v.string()),
  text: v.string(),
  /** For each append, its key, cursor and times. Empty if none has any. */
  options: v.array(v.unknown()),
});
export type AppendFrame = v.InferOutput<typeof AppendFrame>;

const Named = v.pick(AppendRequest, ["address", "generation"]);
type Named = v.InferOutput<typeof Named>;
const Options = v.pick(AppendRequest, ["key", "ifCursor", "times"]);

/** The client's end. Frames must be sent in the order that they are made. */
export class AppendFramer {
  readonly #slots = new Map<string, { address: string; slot: number }>();
  #slotCount = 0;

  frame(id: number, requests: readonly AppendRequest[]): AppendFrame {
    if (this.#slotCount + requests.length > limits.requestsPerLink) {
      this.#slots.clear();
      this.#slotCount = 0;
    }
    const firstSlot = this.#slotCount;
    const forms = new FormList();
    const frame: AppendFrame = {
      kind: "append",
      id,
      named: [],
      firstSlot,
      slots: [],
      picks: [],
      lengths: [],
      forms: forms.list,
      text: "",
      options: [],
    };
    for (const { address, generation, json } of requests) {
      let known = this.#slots.get(generation);
      if (known?.address !== address) {
        known = { address, slot: this.#slotCount++ };
        this.#slots.set(generation, known);
        frame.named.push({ address, generation });
      }
      frame.slots.push(known.slot);
      const text = unformed(json);
      frame.picks.push(forms.pick(json));
      frame.lengths.push(text.length);
      frame.text += text;
    }
    if (requests.some(hasOptions)) {
      frame.options = requests.map(({ key, ifCursor, times }) => ({ key, ifCursor, times }));
    }
    return frame;
  }
}

const hasOptions = ({ key, ifCursor, times }: AppendRequest): boolean => (key ?? ifCursor ?? times) !== undefined;

/** The host's end. It must see every frame, in order. */
export class AppendUnframer {
  readonly #named: (Named | AfterseqError)[] = [];

  /** Each request, or why it alone is refused. Throws if the frame as a whole is malformed. */
  requests(frame: AppendFrame): (AppendRequest | AfterseqError)[] {
    const { named, firstSlot, slots, picks, lengths, forms, text, options } = frame;
    const fits =
      firstSlot <= this.#named.length && Math.max(firstSlot + named.length, slots.length) <= limits.requestsPerLink;
    const even = picks.length === slots.length && lengths.length === slots.length;
    if (!fits || !even || lengths.reduce((sum, each) => sum + each, 0) !== text.length) {
      throw new AfterseqError("invalid", "The columns of a frame of appends do not agree.");
    }
    this.#named.length = firstSlot;
    for (const each of named) this.#named.push(orRefusal(Named, each));
    let end = 0;
    return slots.map((slot, i) => {
      const start = end;
      end += lengths[i] ?? 0;
      const session = this.#named[slot] ?? new AfterseqError("invalid", "An append names no session.");
      if (session instanceof AfterseqError) return session;
      const json = formed(forms, picks[i] ?? 0, partOf(text, start, end));
      if (json === undefined) return new AfterseqError("invalid", "An append's form and text do not make a chunk.");
      const request = { address: session.address, generation: session.generation, json };
      if (options.length === 0) return request;
      const more = orRefusal(Options, options[i]);
      return more instanceof AfterseqError ? more : Object.assign(request, more);
    });
  }
}

/** A slice would keep all of the frame in memory, for as long as a journal holds a short append as it came. */
function partOf(text: string, start: number, end: number): string {
  const part = text.slice(start, end);
  return part.length > maxChunkChars ? part : ` ${part}`.slice(1);
}

function orRefusal<S extends v.GenericSchema>(schema: S, input: unknown): v.InferOutput<S> | AfterseqError {
  try {
    return parse(schema, input, "append");
  } catch (error) {
    return AfterseqError.from(error);
  }
}
