import { setMaxListeners } from "node:events";
import * as v from "valibot";
import { AfterseqError, type CallHandlers, type CallInput, formatLink, type Source, TokenInfo } from "#core";
import { restrict } from "./access.ts";
import type { Kept } from "./kept.ts";
import type { Access } from "./socket/connection.ts";
import { hashToken, newToken } from "./token.ts";

export const SavedTokens = v.array(v.object({ ...TokenInfo.entries, hash: v.string() }));
export type SavedTokens = v.InferOutput<typeof SavedTokens>;

/** A server's named tokens, and what each reaches. */
export class Tokens {
  /** The calls that manage tokens, for the source that the owner reaches. */
  readonly calls: CallHandlers;
  readonly #saved: Kept<SavedTokens>;
  readonly #owned: () => Source;
  /** By hash, the tokens that have been shown since the start. */
  readonly #inUse = new Map<string, { access: Access; revoke(): void }>();

  /** `owned` gives the source that tokens narrow, and `url` the address that links are to name. */
  constructor(saved: Kept<SavedTokens>, owned: () => Source, url: () => string) {
    this.#saved = saved;
    this.#owned = owned;
    this.calls = {
      grant: () => ({ scope: "owner", peers: true }),
      tokens: () => saved.value.map(({ hash: _, ...info }) => info),
      "token.add": async (input) => {
        const added = await this.#add(input);
        return { ...added, link: formatLink(url(), added.token) };
      },
      "token.remove": ({ name }) => this.#remove(name).then(() => null),
    };
    saved.changed.add(() => this.#revokeRemoved());
  }

  authenticate(token: string): Access | undefined {
    const hash = hashToken(token);
    const known = this.#inUse.get(hash);
    if (known) return known.access;
    const found = this.#saved.value.find((saved) => saved.hash === hash);
    if (!found) return undefined;
    const { scope, peers, workspace } = found;
    const revocation = new AbortController();
    // One listener for each of the token's sockets and streams, however many.
    setMaxListeners(0, revocation.signal);
    const access = { source: restrict(this.#owned(), { scope, peers, workspace }), revoked: revocation.signal };
    this.#inUse.set(hash, { access, revoke: () => revocation.abort() });
    return access;
  }

  async #add({ peers = false, ...rest }: CallInput<"token.add">): Promise<TokenInfo & { token: string }> {
    if (peers && rest.workspace !== undefined) {
      throw new AfterseqError("invalid", "A workspace is part of one host, so its token cannot reach peers too.");
    }
    const token = newToken();
    const info = { ...rest, peers, createdAt: Date.now() };
    await this.#saved.update((all) => {
      if (!all.some(({ name }) => name === info.name)) return [...all, { ...info, hash: hashToken(token) }];
      throw new AfterseqError("exists", `There is already a token "${info.name}". Remove it, or choose another name.`);
    });
    return { ...info, token };
  }

  async #remove(name: string): Promise<void> {
    const found = this.#saved.value.find((saved) => saved.name === name);
    if (!found) throw new AfterseqError("not_found", `There is no token "${name}". \`afterseq token ls\` lists them.`);
    await this.#saved.update((all) => all.filter(({ hash }) => hash !== found.hash));
    this.#revokeRemoved();
  }

  #revokeRemoved(): void {
    const hashes = new Set(this.#saved.value.map(({ hash }) => hash));
    for (const [hash, { revoke }] of this.#inUse) {
      if (hashes.has(hash)) continue;
      this.#inUse.delete(hash);
      revoke();
    }
  }
}
