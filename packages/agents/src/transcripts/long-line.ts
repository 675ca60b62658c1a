import { formatBytes, limits } from "#core";

/** The longest line that is parsed as it stands: an event at the limit, and the record around it. */
export const maxLineBytes = limits.eventBytes + 1024;
/** What is kept of each string of a longer line. */
const keptBytes = 64 * 1024;

const quote = 0x22;
const backslash = 0x5c;
const letterU = 0x75;

const cutNote = /\n\[([\d.]+ \w+) left out: too big to import\]$/;

/** How much was cut from this string, if anything was. */
export function leftOutOf(text: string): string | undefined {
  return text.endsWith("]") ? cutNote.exec(text.slice(-64))?.[1] : undefined;
}

/** Takes JSON text of any length in pieces, and keeps it with each long string cut short. */
export class LongLine {
  readonly #kept = Buffer.allocUnsafe(maxLineBytes);
  #length = 0;
  /** Bytes of the present string so far; -1 outside one. */
  #stringBytes = -1;
  /** How many of those were kept, once the string is being cut. */
  #cutAt = -1;
  /** Bytes still to come of an escape; -1 straight after its backslash. */
  #escape = 0;

  add(bytes: Uint8Array): void {
    for (let i = 0; i < bytes.length && this.#length < maxLineBytes; i++) {
      const byte = bytes[i] ?? 0;
      if (byte === 0) {
        // A crash leaves a run of these. One is enough to show where, and whatever follows starts afresh.
        this.#stringBytes = this.#cutAt = -1;
        this.#escape = 0;
        if (this.#length > 0 && this.#kept[this.#length - 1] === 0) continue;
      } else if (this.#stringBytes < 0) {
        if (byte === quote) this.#stringBytes = 0;
      } else if (this.#escape !== 0) {
        this.#escape = this.#escape > 0 ? this.#escape - 1 : byte === letterU ? 4 : 0;
        this.#stringBytes += 1;
      } else if (byte === quote) {
        this.#endString();
      } else {
        if (this.#cutAt < 0 && this.#stringBytes >= keptBytes && this.#startsCharacter(byte)) {
          this.#cutAt = this.#stringBytes;
        }
        if (byte === backslash) this.#escape = -1;
        this.#stringBytes += 1;
      }
      if (this.#cutAt < 0) this.#kept[this.#length++] = byte;
    }
  }

  /** Undefined if it is too long even so. */
  text(): string | undefined {
    return this.#length < maxLineBytes ? this.#kept.toString("utf8", 0, this.#length) : undefined;
  }

  /** Not within a UTF-8 sequence, nor between the two escapes of a surrogate pair. */
  #startsCharacter(byte: number): boolean {
    const before = this.#kept.toString("latin1", this.#length - 6, this.#length);
    return (byte & 0xc0) !== 0x80 && !(byte === backslash && /^\\ud[89ab]/i.test(before));
  }

  #endString(): void {
    if (this.#cutAt >= 0) {
      const note = `\\n[${formatBytes(this.#stringBytes - this.#cutAt)} left out: too big to import]`;
      this.#length = Math.min(maxLineBytes, this.#length + note.length);
      this.#kept.write(note, this.#length - note.length);
    }
    this.#stringBytes = this.#cutAt = -1;
  }
}
