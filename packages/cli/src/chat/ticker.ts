import { type MessageItem, type SessionRecord, Transcript, type TranscriptItem } from "#core";
import { colors } from "../terminal/colors.ts";
import { safe } from "../terminal/text.ts";
import { contentText } from "./content.ts";
import { drawItem, gapBetween, indent, type Look, messageMarks } from "./item.ts";

/** Past this it starts a new transcript, so that following for weeks takes no more memory than for minutes. */
const maxItems = 5000;
const look: Look = { full: false };

/** Draws a chat as it happens, never going back: a reply grows in place, and a tool call shows again when it ends. */
export class Ticker {
  #transcript = new Transcript();
  /** For each item: the state that was drawn, and its drawing or, for a message, how much of its text was. */
  #drawn: { item: TranscriptItem; shown: string | number }[] = [];
  #last: TranscriptItem | undefined;
  /** Whether the cursor is at the end of a reply that may go on. Anything else ends its own line. */
  #open = false;

  /** What to write for these records. */
  add(records: readonly SessionRecord[]): string {
    if (this.#drawn.length > maxItems && !this.#open) {
      this.#transcript = new Transcript();
      this.#drawn = [];
    }
    for (const record of records) this.#transcript.add(record);
    let text = "";
    for (const [i, item] of this.#transcript.items.entries()) {
      const before = this.#drawn[i];
      if (before?.item === item) continue;
      const entry = { item, shown: before?.shown ?? 0 };
      this.#drawn[i] = entry;
      text += item.kind === "message" && item.role === "agent" ? this.#grow(item, entry) : this.#redraw(item, entry);
    }
    return text;
  }

  /** What to write last. */
  end(): string {
    const text = this.#open ? "\n" : "";
    this.#open = false;
    return text;
  }

  #grow(item: MessageItem, entry: { shown: string | number }): string {
    // Half of a pair waits for its other half, and a line break for what follows it.
    const whole = contentText(item.content)
      .replace(/[\ud800-\udbff]$/, "")
      .trimEnd();
    const added = safe(whole.slice(Number(entry.shown)));
    if (added === "") return "";
    entry.shown = whole.length;
    const margin = marginOf(item);
    const goesOn = this.#open && this.#last?.seq === item.seq;
    const start = goesOn ? "" : `${this.#begin(item)}${margin}${messageMarks.agent} `;
    this.#open = true;
    return start + (goesOn ? added : added.trimStart()).replace(/\n(?!\n)/g, `\n${margin}  `);
  }

  #redraw(item: TranscriptItem, entry: { shown: string | number }): string {
    const drawing = drawItem(item, look);
    if (drawing === undefined) return item.kind === "turn-end" ? this.end() : "";
    // A thought shows its first words once, and a tool call its start and its end, however many updates they have.
    const state =
      item.kind === "tool"
        ? drawing.slice(0, drawing.indexOf(" "))
        : item.kind === "message" && item.role === "thought"
          ? "begun"
          : drawing;
    if (state === entry.shown) return "";
    entry.shown = state;
    return `${this.#begin(item)}${indent(drawing, marginOf(item))}\n`;
  }

  #begin(item: TranscriptItem): string {
    const text = this.end() + gapBetween(this.#last, item).slice(1);
    this.#last = item;
    return text;
  }
}

const marginOf = ({ kind, subagent }: TranscriptItem): string =>
  subagent === undefined || kind === "subagent" ? "" : colors.dim("  │ ");
