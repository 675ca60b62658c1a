import { createHash, randomBytes, timingSafeEqual } from "node:crypto";

export function newToken(): string {
  // Hex, so that a token never starts with a dash and a double click selects all of it.
  return randomBytes(24).toString("hex");
}

/** A token is 192 random bits, so a slow hash would add nothing. */
export function hashToken(token: string): string {
  return createHash("sha256").update(token).digest("hex");
}

/** Takes the same time wherever the two differ. */
export function sameToken(a: string, b: string): boolean {
  return timingSafeEqual(Buffer.from(hashToken(a)), Buffer.from(hashToken(b)));
}
