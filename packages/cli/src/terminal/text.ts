import { stripVTControlCharacters } from "node:util";
import { shellQuote } from "../machines/shell-quote.ts";

/** What a terminal would act on: controls other than tab and newline, and the marks that reorder a line. */
const acting = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text with none of this, which is most, is already safe and on one line. */
const unusual = /[^ -~]| {2}/;

/** Text from a chat or a peer, made fit to print: escape sequences are taken out, and other controls shown as �. */
export function safe(text: string): string {
  return stripVTControlCharacters(text).replace(/\r\n?/g, "\n").replace(acting, "\ufffd");
}

/** `safe`, on one line. */
export function safeLine(text: string): string {
  return (unusual.test(text) ? safe(text).replace(/\s+/g, " ") : text).trim();
}

/** A word of a command that the reader may paste. */
export const pasteable = (text: string): string => shellQuote(safe(text).replaceAll("\n", " "));

/** One line of JSON for each value. `JSON.stringify` leaves some controls as they are; escaped, they parse the same. */
export function safeJsonLines(values: readonly unknown[]): string {
  return values
    .map((value) => `${JSON.stringify(value)}\n`)
    .join("")
    .replace(
      /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
      (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

export function safeJson(value: unknown): string {
  return safeJsonLines([value]).slice(0, -1);
}
