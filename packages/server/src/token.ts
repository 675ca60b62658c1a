import { createHash, randomBytes, timingSafeEqual } from "node:crypto";

export function newToken(): string {
  // Hex, so that a token never starts with a dash and a double click selects all of it.
  return randomBytes(24).toString("hex");
}

/** Takes the same time wherever the two differ. */
export function sameToken(a: string, b: string): boolean {
  const hash = (token: string): Buffer => createHash("sha256").update(token).digest();
  return timingSafeEqual(hash(a), hash(b));
}
