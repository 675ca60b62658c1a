import { expect, test } from "vitest";
import { memoryLocation } from "../../../../test/support/memory-location.ts";
import { closing } from "../../../../test/support/scratch.ts";
import { Catalog, StoreDamage } from "../catalog.ts";
import { SegmentStore } from "./segment-store.ts";

test("trimming reports a missing filter, even while another chat's filters change", async () => {
  const catalog = await Catalog.open(memoryLocation());
  closing(catalog.store);
  const segments = new SegmentStore(catalog);
  const [trimmed, other] = ["a", "b"].map((address) => {
    const chat = catalog.recall({ address, generation: "g", createdAt: 0, agent: null });
    return Object.assign(chat, { index: { afterSeq: 0, firstSegment: 0, open: { index: 1, afterSeq: 10 } } });
  });
  const trimming = segments.trim(trimmed, trimmed.index, 5);
  await Promise.all([expect(trimming).rejects.toThrow(StoreDamage), segments.drop(other)]);
});
