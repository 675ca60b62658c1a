import * as v from "valibot";
import { addressIn } from "./calls/access.ts";
import { calls } from "./calls/table.ts";
import { AfterseqError, hasCode, parse } from "./error.ts";
import type { CreateOptions, Host } from "./host.ts";
import type { ContentBlock } from "./records/chat-events.ts";
import type { Session } from "./session.ts";

const keyChars = 2048;

export const SessionKey = v.pipe(
  v.array(v.string()),
  v.nonEmpty("a key has at least one part"),
  v.check((key) => JSON.stringify(key).length <= keyChars, `a key is at most ${keyChars} characters as JSON`),
);

export interface GetOrCreateOptions extends Omit<CreateOptions, "id"> {
  /** The parts that name the session. Any differing part gives another. */
  key: string[];
  /** Its creator's first prompt. It runs once, even if the creator crashes and calls again. */
  prompt?: string | ContentBlock[] | undefined;
}

/** 128 bits of SHA-256, so that whoever chooses part of a key cannot aim at another key's session. */
async function fingerprint(value: unknown): Promise<string> {
  const hash = new Uint8Array(
    await crypto.subtle.digest("SHA-256", new TextEncoder().encode(JSON.stringify(value))),
    0,
    16,
  );
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The id comes from the key, so the journal's refusal of a second `create` is all the locking there is. */
export async function getOrCreate(
  host: Host,
  { key, workspace, peer, prompt, ...birth }: GetOrCreateOptions,
): Promise<{ session: Session; created: boolean }> {
  const address = addressIn({ workspace, peer }, `key-${await fingerprint(parse(SessionKey, key, "key"))}`);
  const firstPrompt = prompt === undefined ? undefined : `first-${await fingerprint(prompt)}`;
  const metadata = { ...birth.metadata, key: JSON.stringify(key), ...(firstPrompt && { firstPrompt }) };

  const found = await findOrCreate(host, address, () => {
    if (prompt !== undefined) checkFirstPrompt(prompt, birth.agent);
    return { ...birth, metadata };
  });
  // The row names its creator's prompt, so only a call with that same prompt sends it, and its id makes it run once.
  if (prompt !== undefined && found.session.row.metadata.firstPrompt === firstPrompt) {
    await found.session.send(prompt, { promptId: firstPrompt });
  }
  return found;
}

/** Refuses, while there is nothing to undo, a prompt that the new session could never take. */
function checkFirstPrompt(prompt: string | ContentBlock[], agent: string | undefined): void {
  if (agent === undefined) throw new AfterseqError("invalid", "A session that starts with a prompt needs an agent.");
  if (prompt.length === 0) throw new AfterseqError("invalid", "A prompt cannot be empty.");
  if (typeof prompt !== "string") parse(calls.prompt.input.entries.content, prompt, "prompt");
}

async function findOrCreate(
  host: Host,
  address: string,
  birth: () => CreateOptions,
): Promise<{ session: Session; created: boolean }> {
  for (let attempt = 1; ; attempt++) {
    try {
      return { session: await host.session(address), created: false };
    } catch (error) {
      if (!hasCode(error, "not_found")) throw error;
    }
    try {
      return { session: await host.create({ ...birth(), id: address }), created: true };
    } catch (error) {
      // Another round is lost only if the session is created and deleted again between two of our calls.
      if (!hasCode(error, "exists") || attempt === 10) throw error;
    }
  }
}
