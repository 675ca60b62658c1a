const encoder = new TextEncoder();
const decoder = new TextDecoder();

export const toUtf8 = (text: string): Uint8Array => encoder.encode(text);
export const fromUtf8 = (bytes: Uint8Array): string => decoder.decode(bytes);

/** Whether `text` is longer than `maxBytes` as UTF-8. It is encoded only when its length cannot tell. */
export function exceedsBytes(text: string, maxBytes: number): boolean {
  return text.length > maxBytes || (text.length * 3 > maxBytes && toUtf8(text).length > maxBytes);
}

/** The start of `text`, with an ellipsis if it was cut. Never cuts a surrogate pair. */
export function truncate(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return `${text.slice(0, maxChars - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** `text` as one short line, for a title. */
export function headline(text: string, maxChars: number): string {
  return truncate(
    text
      .trimStart()
      .slice(0, maxChars * 8)
      .replace(/\s+/g, " ")
      .trim(),
    maxChars,
  ).toWellFormed();
}

/** `1 record`, `1,200 records`. */
export function counted(count: number, noun: string, plural = `${noun}s`): string {
  // Not toLocaleString, whose first call costs more than the rest of a quick command.
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ",")} ${count === 1 ? noun : plural}`;
}
