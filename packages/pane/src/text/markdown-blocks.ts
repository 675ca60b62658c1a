import { Lexer } from "marked";

interface Block {
  start: number;
  source: string;
  /** Too costly to parse: shown as it was written. */
  plain: boolean;
  isDefinition: boolean;
}

/** A message, cut into its top-level Markdown blocks. */
export interface Blocks {
  text: string;
  list: readonly Block[];
  /** The link definitions, which any block may use. */
  definitions: string;
}

export const noBlocks: Blocks = { text: "", list: [], definitions: "" };

/** Marks that open something inline. The parser's time can grow with the square of their number in one paragraph. */
const maxMarks = 1000;
/** Quotes and lists are parsed by recursion, once more for each level. */
const tooDeep = /^(?:[ \t]*(?:>|[-+*] |\d+[.)] )){24}|^[ \t]{200}[-+*\d]/m;

function split(text: string, from: number): Block[] {
  const rest = text.slice(from);
  if (tooDeep.test(rest)) return [{ start: from, source: rest, plain: true, isDefinition: false }];
  let start = from;
  return new Lexer().blockTokens(rest, []).map(({ type, raw: source }) => {
    // The lexer leaves a repeated definition out, so the lengths of what it gives need not add up.
    const found = text.indexOf(source, start);
    const at = found < 0 ? start : found;
    start = at + source.length;
    const runs = type === "code" ? [] : source.split(type === "table" || type === "list" ? /\n\s*[-+*|\d]/ : "\n\n");
    const plain = runs.some((run) => run.length > maxMarks && (run.match(/[*_~[<`]/g)?.length ?? 0) > maxMarks);
    return { start: at, source, plain, isDefinition: type === "def" };
  });
}

/** The blocks of `given`. If it goes on from `before`, all but the last few are taken from there. */
export function blocksOf(given: string, before: Blocks): Blocks {
  const text = given.replace(/\r\n?/g, "\n");
  if (text === before.text) return before;
  // A list can go on after a blank line, so the last block, the gap and the block before it are all still open.
  const settled = text.startsWith(before.text) ? Math.max(0, before.list.length - 3) : 0;
  const list = [...before.list.slice(0, settled), ...split(text, settled > 0 ? (before.list[settled]?.start ?? 0) : 0)];
  const definitions = list.map(({ isDefinition, source }) => (isDefinition ? `${source}\n\n` : "")).join("");
  return { text, list, definitions };
}
