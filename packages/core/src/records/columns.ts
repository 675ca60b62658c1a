// The body of a block: [times, picks, lengths, text, forms, events]. docs/storage.md has the details.

import { keepShape } from "../keep-shape.ts";
import { ChunkForm, isChunk, recentForms } from "./chunk-form.ts";
import { isEvent, type SessionEvent, type SessionRecord } from "./event.ts";

/** Records on their way into a block. Of a chunk it keeps only the text, so that it is cheap to hold many. */
export class Columns {
  readonly #times: number[] = [];
  readonly #items: (SessionEvent | ChunkForm)[] = [];
  readonly #texts: string[] = [];
  readonly #forms: ChunkForm[] = [];

  get count(): number {
    return this.#times.length;
  }

  /** The event must not be changed afterwards. */
  add(at: number, event: SessionEvent): void {
    const form = isChunk(event) && this.#forms.find((each) => each.fits(event));
    if (form) {
      this.#push(at, form, event.update.content.text);
    } else {
      this.#remember(ChunkForm.of(event));
      this.#push(at, event, "");
    }
  }

  addChunk(at: number, form: ChunkForm, text: string): void {
    if (this.#forms.includes(form)) {
      this.#push(at, form, text);
    } else {
      this.#remember(form);
      this.#push(at, form.with(text), "");
    }
  }

  /** The first chunk of a form stays whole, since it may be the only one. */
  #remember(form: ChunkForm | undefined): void {
    if (form && this.#forms.unshift(form) > recentForms) this.#forms.pop();
  }

  #push(at: number, item: SessionEvent | ChunkForm, text: string): void {
    this.#times.push(at);
    this.#items.push(item);
    this.#texts.push(text);
  }

  /** The body that holds these of its records, as a JSON value. */
  body(from = 0, to = this.count): unknown[] {
    const times: number[] = [];
    const picks: number[] = [];
    const lengths: number[] = [];
    const forms: string[] = [];
    const events: SessionEvent[] = [];
    const texts = this.#texts.slice(from, to);
    let before = 0;
    this.#items.slice(from, to).forEach((item, i) => {
      const at = this.#times[from + i] ?? 0;
      // Differences between times compress to almost nothing.
      times.push(at - before);
      before = at;
      if (item instanceof ChunkForm) {
        picks.push(forms.lastIndexOf(item.json) + 1 || forms.push(item.json));
        lengths.push(texts[i]?.length ?? 0);
      } else {
        picks.push(0);
        events.push(item);
      }
    });
    return [times, picks, lengths, texts.join(""), forms, events];
  }
}

keepShape(new Columns());

/** Adds a body's records to `records`. Throws unless it holds exactly the `count` that follow `afterSeq`. */
export function readColumns(body: unknown, afterSeq: number, count: number, records: SessionRecord[]): void {
  const [times, picks, lengths, text, formTexts, events]: unknown[] = Array.isArray(body) ? body : [];
  const listed = Array.isArray(lengths) && Array.isArray(formTexts) && Array.isArray(events);
  if (!listed || !Array.isArray(times) || !Array.isArray(picks) || typeof text !== "string") {
    throw new Error("no columns");
  }
  if (picks.length !== count || formTexts.length > count) throw new Error("wrong number of records");
  const forms = formTexts.map(ChunkForm.parse);
  let at = 0;
  let chunks = 0;
  let offset = 0;
  for (let i = 0; i < count; i++) {
    let event: unknown;
    if (picks[i] === 0) {
      event = events[i - chunks];
    } else {
      const start = offset;
      offset += lengths[chunks++];
      if (offset >= start) event = forms[picks[i] - 1]?.with(text.slice(start, offset));
    }
    at += times[i];
    if (!isEvent(event) || !Number.isFinite(at)) throw new Error("not a record");
    records.push({ seq: afterSeq + i + 1, at, event });
  }
  if (offset !== text.length || chunks + events.length !== count) throw new Error("wrong number of records");
}
