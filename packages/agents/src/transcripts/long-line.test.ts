import fc from "fast-check";
import { expect, test } from "vitest";
import { LongLine, leftOutOf } from "./long-line.ts";

test("a long string is cut between characters wherever the pieces fall, and the rest of the line is kept", () => {
  const odd = fc.array(fc.constantFrom("a", "é", "🙂", '"', "\\", "\n", "\u0001", "u"), { minLength: 1, maxLength: 9 });
  const property = fc.property(odd, fc.integer({ min: 1, max: 9000 }), fc.boolean(), (parts, step, escaped) => {
    const text = parts.join("").repeat(70_000 / parts.length);
    const json = JSON.stringify({ before: parts, text, after: parts });
    const bytes = Buffer.from(escaped ? json.replaceAll("🙂", "\\ud83d\\ude42") : json);
    const line = new LongLine();
    for (let at = 0; at < bytes.length; at += step) line.add(bytes.subarray(at, at + step));
    const { text: cut, ...rest } = JSON.parse(line.text());
    const kept = cut.slice(0, cut.lastIndexOf("\n["));
    expect(rest).toEqual({ before: parts, after: parts });
    expect(leftOutOf(cut)).toMatch(/B$/);
    expect(kept.length > 5000 && kept.isWellFormed() && text.startsWith(kept)).toBe(true);
  });
  fc.assert(property, { numRuns: 40 });
});
