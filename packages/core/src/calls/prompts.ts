import * as v from "valibot";
import { Address, Key } from "../address.ts";
import { ContentBlock } from "../records/chat-events.ts";
import { Cursor, Generation } from "../records/cursor.ts";
import { type CallDefinition, Done } from "./definition.ts";

const ShortKey = v.pipe(Key, v.maxLength(100));
/** A repeat under the same key does nothing more and gets the same reply, at any time and at any daemon. */
const key = v.optional(ShortKey);

export const promptCalls = {
  /**
   * `cursor` is the place that the author saw, and must be on the host's history. A `promptId` runs once however often
   * it is sent. `queued` means that it waits in an outbox; `accepted`, that the host's journal has it.
   */
  prompt: {
    input: v.object({
      address: Address,
      cursor: Cursor,
      promptId: ShortKey,
      content: v.pipe(v.array(ContentBlock), v.nonEmpty("a prompt cannot be empty")),
      /** Resume the peer's machine if it is out of reach. */
      wake: v.optional(v.boolean()),
    }),
    output: v.object({ promptId: v.string(), state: v.picklist(["queued", "accepted"]) }),
    scope: "prompt",
    route: "address",
  },
  answer: {
    input: v.object({
      address: Address,
      cursor: Cursor,
      requestId: Key,
      optionId: v.optional(v.string()),
      text: v.optional(v.string()),
      key,
    }),
    output: Done,
    scope: "prompt",
    route: "address",
  },
  /** Stops the running turn. With `promptId`, only that prompt: it is stopped if it runs, and dropped if it waits. */
  cancel: {
    input: v.object({ address: Address, generation: Generation, promptId: v.optional(Key), key }),
    output: v.object({ cancelled: v.boolean() }),
    scope: "prompt",
    route: "address",
  },
} satisfies Record<string, CallDefinition>;
