import * as v from "valibot";
import { ContentBlock } from "../records/chat-events.ts";

export const OutboxItem = v.object({
  /** The prompt's id. */
  id: v.string(),
  address: v.string(),
  /** `queued` goes out by itself when its host is back. `held` waits for the user to send or drop it. */
  state: v.picklist(["queued", "held"]),
  /** Why it is held. */
  reason: v.nullable(v.string()),
  content: v.array(ContentBlock),
  /** The place that its author saw. */
  cursor: v.string(),
  queuedAt: v.pipe(v.number(), v.finite()),
});
/** A prompt that has not reached its host. */
export type OutboxItem = v.InferOutput<typeof OutboxItem>;
