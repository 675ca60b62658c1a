// Nearly every record of a live chat is a chunk: an event that differs from the one before it only in a few words of
// `update.content.text`. A block keeps what such events share once, as their form.

import { isObject, TextDigester } from "./digest.ts";
import { isEvent, type SessionEvent } from "./event.ts";

interface Chunk extends SessionEvent {
  update: { sessionUpdate?: unknown; content: { type?: unknown; text: string } };
}

const textPath = ["update", "content", "text"];
/** Reading copies a form for each of its chunks, so a small block must not be able to stand for much. */
const maxFormChars = 1024;
const end = Symbol("end");

export function isChunk(event: SessionEvent): event is Chunk {
  const { update } = event;
  return isObject(update) && isObject(update.content) && typeof update.content.text === "string";
}

/** How many forms a chunk is tried against: enough for a message and a thought, of an agent and of a subagent. */
export const recentForms = 4;
/** The latest that were made. Sessions share them, which spares memory and the processor's cache. */
const made: ChunkForm[] = [];
/** By their JSON: enough for a thousand sessions that each have forms of their own. */
const parsed = new Map<string, ChunkForm>();
const maxParsed = 2048;

/** All of a chunk but its text. */
export class ChunkForm {
  /** As a chunk with no text. It must not be changed. */
  readonly blank: Chunk;
  /** Its keys and values in order, with `end` after each object. */
  readonly #fields: unknown[];
  /** Whether it has the fields that ACP gives every chunk, and no others. */
  readonly #bare: boolean;
  #json: string | undefined;
  #digester: TextDigester | undefined;

  private constructor(chunk: Chunk, fields: unknown[]) {
    this.blank = chunk;
    this.#fields = fields;
    this.#bare = this.fits(bareChunk(chunk, ""));
  }

  /** Undefined if the rest is big, or holds an object, which the chunks made from it would share. */
  static of(event: unknown): ChunkForm | undefined {
    if (!isEvent(event) || !isChunk(event)) return undefined;
    const known = made.find((form) => form.fits(event));
    if (known) return known;
    const form = ChunkForm.#make(event);
    if (form && made.unshift(form) > 2 * recentForms) made.pop();
    return form;
  }

  /** The reverse of `json`. Throws if that is not JSON. */
  static parse(json: unknown): ChunkForm | undefined {
    // An escape takes six characters.
    if (typeof json !== "string" || json.length > 6 * maxFormChars) return undefined;
    const known = parsed.get(json);
    if (known) return known;
    const event: unknown = JSON.parse(json);
    const form = isEvent(event) && isChunk(event) ? ChunkForm.#make(event) : undefined;
    if (parsed.size === maxParsed) parsed.clear();
    if (form) parsed.set(form.json, form);
    return form;
  }

  static #make(event: Chunk): ChunkForm | undefined {
    const fields: unknown[] = [];
    if (flatten(event, 0, fields) > maxFormChars) return undefined;
    const form = new ChunkForm(withText(event, ""), fields);
    // A copy lacks the properties that are not enumerable.
    return isEvent(form.blank) && form.fits(form.blank) ? form : undefined;
  }

  get json(): string {
    this.#json ??= JSON.stringify(this.blank);
    return this.#json;
  }

  /** Whether `with` would give this chunk back exactly, in the order of its keys too. */
  fits(chunk: Chunk): boolean {
    return match(chunk, 0, this.#fields, 0) > 0;
  }

  /** `nextDigest`, for its chunk with this text. */
  nextDigest(digest: number, at: number, text: string): number {
    this.#digester ??= new TextDigester((each) => this.with(each));
    return this.#digester.next(digest, at, text);
  }

  with(text: string): SessionEvent {
    return this.#bare ? bareChunk(this.blank, text) : withText(this.blank, text);
  }
}

/** Several times as fast as `withText`. */
function bareChunk({ type, update: { sessionUpdate, content } }: Chunk, text: string): Chunk {
  return { type, update: { sessionUpdate, content: { type: content.type, text } } };
}

function withText(like: Chunk, text: string): Chunk {
  const chunk = { ...like };
  chunk.update = { ...chunk.update };
  chunk.update.content = { ...chunk.update.content };
  chunk.update.content.text = text;
  return chunk;
}

const isScalar = (value: unknown): boolean =>
  typeof value === "string" || typeof value === "boolean" || value === null || Number.isFinite(value);

/** Gives about how many characters the fields take. */
function flatten(node: Record<string, unknown>, depth: number, fields: unknown[]): number {
  let chars = 0;
  for (const key in node) {
    const value = node[key];
    fields.push(key);
    chars += key.length + 8;
    if (key === textPath[depth]) {
      if (isObject(value)) chars += flatten(value, depth + 1, fields);
    } else {
      if (!isScalar(value) || chars > maxFormChars) return Number.POSITIVE_INFINITY;
      fields.push(value);
      if (typeof value === "string") chars += value.length;
    }
  }
  fields.push(end);
  return chars;
}

/** Gives the index after the node's fields, or -1 if they are others. */
function match(node: Record<string, unknown>, depth: number, fields: readonly unknown[], from: number): number {
  let at = from;
  for (const key in node) {
    const value = node[key];
    if (fields[at++] !== key) return -1;
    if (key !== textPath[depth]) {
      if (fields[at++] !== value) return -1;
    } else if (isObject(value)) {
      at = match(value, depth + 1, fields, at);
      if (at < 0) return -1;
    }
  }
  return fields[at] === end ? at + 1 : -1;
}
