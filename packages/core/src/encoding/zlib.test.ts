import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { inflate as inflateInBrowser } from "./zlib.browser.ts";
import { deflate, inflate } from "./zlib.ts";

const image = (chars) => randomBytes(chars * 0.75).toString("base64");
const log = (chars) => "GET /health 200\n".repeat(chars / 16);

test.each([
  ["an image", image(1e6), 0.76],
  ["a log", log(1e6), 0.02],
  ["an image between logs", log(3e5) + image(4e5) + log(3e5), 0.32],
  ["a log between images", image(3e5) + log(4e5) + image(3e5), 0.47],
])("%s is compressed as far as it goes, and comes back in Node and in a browser", (_, text, share) => {
  const raw = Buffer.from(text);
  const deflated = deflate(raw);
  expect(deflated.length / raw.length).toBeLessThan(share);
  for (const each of [inflate, inflateInBrowser]) expect(raw.equals(each(deflated, raw.length))).toBe(true);
});
