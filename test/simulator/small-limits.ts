// Imported before the product, so that a few dozen records already make many blocks, pages, jumps and split frames.

import { limits } from "../../packages/core/src/limits.ts";

Object.assign(limits, {
  blockRecords: 8,
  pageBytes: 500,
  windowRecords: 6,
  attachWindowBytes: 1500,
  messageBytes: 700,
});
