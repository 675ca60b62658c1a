import { createHash } from "node:crypto";
import { AfterseqError } from "#core";
import type { Reply } from "./route.ts";

const maxReplies = 1000;

/** One token's recent replies by idempotency key, for the writes whose keys the journal does not keep. */
export class Replays {
  readonly #replies = new Map<string, { request: string; reply: Promise<Reply> }>();

  /** Runs `run` once under `key`. A failure is forgotten, so that it can be tried again. */
  once(key: string, body: unknown, run: () => Promise<Reply>): Promise<Reply> {
    const request = createHash("sha256").update(JSON.stringify(body)).digest("base64");
    const earlier = this.#replies.get(key);
    if (earlier?.request === request) return earlier.reply;
    if (earlier) throw new AfterseqError("conflict", "This Idempotency-Key was already used for another request.");
    const reply = run();
    this.#replies.set(key, { request, reply });
    reply.catch(() => this.#replies.delete(key));
    for (const oldest of this.#replies.keys()) {
      if (this.#replies.size <= maxReplies) break;
      this.#replies.delete(oldest);
    }
    return reply;
  }
}
