import { expect, test } from "vitest";
import { blocksOf, noBlocks } from "./markdown-blocks.ts";

const message = [
  "# Title",
  "A paragraph with [a link][ref].\nUnderlined\n---",
  "- one\n\n- two\n\n  ```js\n  code\n  ```\n\n- three",
  "| a | b |\n| - | - |\n| 1 | 2 |",
  "[ref]: https://example.com",
  "[ref]: https://example.com/again",
  "```\nfenced\n\n\n# not a title\n\n```",
  "1. first\n\n10. tenth",
  "> quoted\nlazily",
  "    indented\n\n\tcode",
  "The end.",
].join("\n\n");

test.each([1, 3, 17])("a message that streams %i characters at a time is cut as the whole would be", (step) => {
  for (const text of [message, message.replaceAll("\n", "\r\n")]) {
    let blocks = noBlocks;
    for (let end = step; end < text.length + step; end += step) {
      blocks = blocksOf(text.slice(0, end), blocks);
      expect(blocks).toEqual(blocksOf(text.slice(0, end), noBlocks));
    }
    expect(blocks.definitions).toContain("[ref]: https://example.com");
  }
});

test("blocks that are settled are not parsed again", () => {
  const before = blocksOf(message, noBlocks);
  expect(blocksOf(`${message} More.`, before).list[0]).toBe(before.list[0]);
});

test("text that would be slow to parse is left plain, and a long list or table is not", () => {
  const plain = (text) => blocksOf(text, noBlocks).list.map((block) => block.plain);
  expect(plain(`fine\n\n${"*a _b [c".repeat(2000)}`)).toEqual([false, false, true]);
  expect(plain(`${"> ".repeat(5000)}deep`)).toEqual([true]);
  expect(plain("- **bold** `code`\n".repeat(2000))).toEqual([false]);
  expect(plain(`| a |\n| - |\n${"| `b` |\n".repeat(2000)}`)).toEqual([false]);
});
