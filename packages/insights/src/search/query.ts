import { AfterseqError, type SearchHit } from "#core";
import { type Filter, probeFor } from "./filter.ts";
import { foldText, Unfolder } from "./fold-text.ts";
import type { Passage } from "./passages.ts";

type Match = Pick<SearchHit, "seq" | "at" | "snippet" | "marks">;
type Span = Match["marks"][number];

/** A match in the record `seq`. Its snippet is made only when asked for. */
export interface Found {
  readonly seq: number;
  match(): Match;
}

/** A terminal's colour codes, which tool output is full of. */
const colours = /\p{Cc}\[[\d;]*m/gu;
const charsBefore = 50;
const snippetChars = 180;

/** Words, and "quoted phrases". A quote in the middle of a word, or without its partner, is an ordinary character. */
function termsOf(text: string): string[] {
  const quoted = /["“„]([^"“”]+)["“”](?=\s|$)|\S+/g;
  const terms = [...text.matchAll(quoted)].map(([word, phrase]) => foldText(phrase ?? word).trim());
  return [...new Set(terms)].filter((term) => term !== "");
}

function patternOf(term: string): RegExp {
  return new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "g");
}

/** What is searched for: terms that must all be in one passage. */
export class Query {
  /** False only if the filter's text cannot match. */
  readonly mayMatch: (filter: Filter) => boolean;
  readonly #patterns: RegExp[];

  constructor(text: string) {
    const terms = termsOf(text);
    if (terms.length === 0) throw new AfterseqError("invalid", "Give a word or a phrase to search for.");
    this.mayMatch = probeFor(terms);
    this.#patterns = terms.map(patternOf);
  }

  /** The first match in a passage. */
  find({ text, parts, repeated }: Passage): Found | undefined {
    const folded = foldText(text);
    const repeatedEnd = repeated > 0 ? foldText(text.slice(0, repeated)).length : 0;
    let first = folded.length;
    for (const pattern of this.#patterns) {
      pattern.lastIndex = 0;
      let found = pattern.exec(folded);
      if (!found) return undefined;
      while (found && pattern.lastIndex <= repeatedEnd) {
        pattern.lastIndex = found.index + 1;
        found = pattern.exec(folded);
      }
      if (found) first = Math.min(first, found.index);
    }
    if (first === folded.length) return undefined;
    const start = new Unfolder(text).start(first);
    const record = parts.findLast(({ offset }) => offset <= start)?.record;
    return record && { seq: record.seq, match: () => ({ seq: record.seq, at: record.at, ...this.#snip(text, start) }) };
  }

  #snip(text: string, start: number): Pick<Match, "snippet" | "marks"> {
    const from = Math.max(0, start - charsBefore);
    // Room to spare, since white space is about to shrink.
    const window = text.slice(from, start + 8 * snippetChars);
    const line = window
      .replace(/^[\udc00-\udfff]/, "")
      .replace(colours, "")
      .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
      .trim();
    const firstEnd = this.#marks(line)[0]?.end ?? 0;
    const kept = line.slice(0, Math.max(snippetChars, firstEnd)).replace(/[\ud800-\udbff]$/, "");
    const cut = kept.length < line.length || from + window.length < text.length;
    // Cloned, because a slice would keep all of a long text in memory.
    const snippet = structuredClone(`${from > 0 ? "…" : ""}${kept}${cut ? "…" : ""}`.toWellFormed());
    return { snippet, marks: this.#marks(snippet) };
  }

  #marks(line: string): Span[] {
    const folded = foldText(line);
    const spans = this.#patterns.flatMap((pattern) => {
      pattern.lastIndex = 0;
      const unfolder = new Unfolder(line);
      return [...folded.matchAll(pattern)].map(({ index, 0: found }) => ({
        start: unfolder.start(index),
        end: unfolder.end(index + found.length),
      }));
    });
    const merged: Span[] = [];
    for (const span of spans.sort((a, b) => a.start - b.start)) {
      const last = merged.at(-1);
      if (last && span.start <= last.end) last.end = Math.max(last.end, span.end);
      else merged.push(span);
    }
    return merged;
  }
}
