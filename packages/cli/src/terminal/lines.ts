import { AfterseqError, formatBytes } from "#core";

export interface Line {
  /** Counts from 1, blank lines included. */
  number: number;
  text: string;
}

/** The lines that each chunk of `input` completes, trimmed, without the blank ones. Lines end at LF only. */
export async function* linesOf(input: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Line[]> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let number = 1;
  let parts: Buffer[] = [];
  let partsBytes = 0;
  const gather = (part: Buffer): void => {
    parts.push(part);
    partsBytes += part.length;
    if (partsBytes <= maxBytes) return;
    throw new AfterseqError("too_large", `Line ${number} is over the limit of ${formatBytes(maxBytes)}.`);
  };
  const finish = (lines: Line[]): Line[] => {
    try {
      const text = decoder.decode(parts.length > 1 ? Buffer.concat(parts) : parts[0]).trim();
      if (text !== "") lines.push({ number, text });
    } catch (cause) {
      throw new AfterseqError("invalid", `Line ${number} is not valid UTF-8. Save the input as UTF-8.`, { cause });
    }
    number += 1;
    parts = [];
    partsBytes = 0;
    return lines;
  };
  for await (const chunk of input) {
    const lines: Line[] = [];
    let start = 0;
    for (let end = chunk.indexOf(10); end >= 0; start = end + 1, end = chunk.indexOf(10, start)) {
      gather(chunk.subarray(start, end));
      finish(lines);
    }
    if (start < chunk.length) gather(chunk.subarray(start));
    yield lines;
  }
  yield finish([]);
}
