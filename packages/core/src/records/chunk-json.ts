import { packsExactly } from "../encoding/pack.ts";
import { keepShape } from "../keep-shape.ts";
import { ChunkForm, isChunk } from "./chunk-form.ts";
import { isEvent, type SessionEvent } from "./event.ts";

/** Beside a longer text, a form saves nothing. */
export const maxChunkChars = 4096;

const isPlain = (object: object): boolean => Object.getPrototypeOf(object) === Object.prototype;

/**
 * The JSON of an append of one chunk, held as the chunk's form and its text. That is most appends, and in this shape
 * they go from the caller to the disk without being written out or parsed.
 */
export class ChunkJson {
  readonly form: ChunkForm;
  readonly text: string;

  private constructor(form: ChunkForm, text: string) {
    this.form = form;
    this.text = text;
  }

  /** Undefined unless the text can travel as it is. */
  static from(form: ChunkForm | undefined, text: string): ChunkJson | undefined {
    return form && text.length <= maxChunkChars && packsExactly(text) ? new ChunkJson(form, text) : undefined;
  }

  /** Undefined unless it would say just what `JSON.stringify` does. `likely` is the form to try first. */
  static of(events: readonly SessionEvent[], likely: ChunkForm | undefined): ChunkJson | undefined {
    const event = Array.isArray(events) && events.length === 1 ? events[0] : undefined;
    if (!isEvent(event) || !isChunk(event)) return undefined;
    if (!isPlain(event) || !isPlain(event.update) || !isPlain(event.update.content)) return undefined;
    return ChunkJson.from(likely?.fits(event) ? likely : ChunkForm.of(event), event.update.content.text);
  }

  /** About what it would be as text. */
  get length(): number {
    return this.form.json.length + this.text.length;
  }
}

/** The events of an append, out of the caller's reach. */
export type EventsJson = string | ChunkJson;

/** Numbers the forms of one frame or commit, which lists each once. */
export class FormList {
  readonly list: string[] = [];
  readonly #picks = new Map<ChunkForm, number>();

  /** 0 for JSON text, or N for a chunk of the Nth form. */
  pick(json: EventsJson): number {
    if (typeof json === "string") return 0;
    let pick = this.#picks.get(json.form);
    if (pick === undefined) {
      pick = this.list.push(json.form.json);
      this.#picks.set(json.form, pick);
    }
    return pick;
  }
}

/** What is left to store or send, besides its pick. */
export const unformed = (json: EventsJson): string => (typeof json === "string" ? json : json.text);

/** The reverse of `FormList.pick` and `unformed`. Undefined if they do not make a chunk. */
export function formed(forms: readonly string[], pick: number, text: string): EventsJson | undefined {
  if (pick === 0) return text;
  try {
    return ChunkJson.from(ChunkForm.parse(forms[pick - 1]), text);
  } catch {
    return undefined;
  }
}

keepShape(new FormList());
keepShape(ChunkJson.of([{ type: "", update: { content: { text: "" } } }], undefined));
