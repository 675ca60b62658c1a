/** From a character outside ASCII up to the next ASCII letter, so that a sentence in another script is one run. */
const foreignRun = /[\x80-\uffff][^a-z]*/g;
/** Accents, Hebrew and Arabic vowel points, and what is invisible. Marks that make another letter (が, कि, ≠) stay. */
const ignored = /[\u0300-\u0337\u0339-\u036f\u0591-\u05bd\u064b-\u0652\p{DI}]/gu;
/** Past thirty on one letter. Normalizing sorts them, in a time that grows with the square of their number. */
const excessMarks = /(?<=[\p{M}\p{DI}\uff9e\uff9f]{30})[\p{M}\p{DI}\uff9e\uff9f]{1,1000}/gu;
/** What belongs to the character before it. */
const trailing = /^[\p{M}\udc00-\udfff\u1160-\u11ff\uff9e\uff9f]/u;

/**
 * `text` without the differences that a search overlooks: case, accents, width and ligatures. Going through upper case
 * makes ß and ss, and all four of the Turkish i's, the same.
 */
export function foldText(text: string): string {
  return text
    .toLowerCase()
    .replace(foreignRun, (run) =>
      (run.length > 30 ? run.replace(excessMarks, "") : run)
        .normalize("NFKD")
        .replace(ignored, "")
        .toUpperCase()
        .toLowerCase()
        .replaceAll("ς", "σ")
        .replace(/[‘’]/g, "'")
        .normalize("NFC"),
    );
}

/** Turns places in `foldText(text)`, asked for in rising order, into places in `text`. */
export class Unfolder {
  readonly #text: string;
  #place = 0;
  #folded = 0;

  constructor(text: string) {
    this.#text = text;
  }

  /** The start of the character that `foldedPlace` is in. */
  start(foldedPlace: number): number {
    for (const step of [4096, 64, 1]) {
      while (this.#place < this.#text.length) {
        const next = this.#boundary(this.#place + step);
        const length = foldText(this.#text.slice(this.#place, next)).length;
        if (this.#folded + length > foldedPlace) break;
        this.#place = next;
        this.#folded += length;
      }
    }
    return this.#place;
  }

  /** The end of the character that comes just before `foldedPlace`. */
  end(foldedPlace: number): number {
    return this.#boundary(this.start(foldedPlace - 1) + 1);
  }

  #boundary(from: number): number {
    let place = Math.min(from, this.#text.length);
    while (trailing.test(this.#text.slice(place, place + 2))) place++;
    return place;
  }
}
