import * as v from "valibot";
import { limits } from "./limits.ts";
import { exceedsBytes } from "./text.ts";

/** A byte order mark counts as a control character: it is invisible, and some decoders drop it. */
const control = /[\p{Cc}\ufeff]/u;

function name(maxBytes: number): v.GenericSchema<string> {
  return v.pipe(
    v.string(),
    v.check(
      (text) => text !== "" && !exceedsBytes(text, maxBytes) && !control.test(text) && text.isWellFormed(),
      `it must be 1 to ${maxBytes} bytes of well-formed text without control characters`,
    ),
  );
}

/** An idempotency key, or the id of a prompt or a request. */
export const Key = name(limits.idBytes);
export const SessionId = v.pipe(Key, v.excludes("/", 'it must not contain "/"'));
/** `ID` on the host itself, `PEER/ID` through a mux. */
export const Address = name(4 * limits.idBytes);

/** Rescued copies are addressed as if they were on a peer of this name. */
export const rescuedPeer = "rescued";

export const PeerName = v.pipe(
  v.string(),
  v.regex(/^[\p{L}\p{N}][\p{L}\p{N}._-]{0,63}$/u, "use up to 64 letters, digits, dots, dashes and underscores"),
  v.notValue(rescuedPeer, `"${rescuedPeer}" is kept for the addresses of rescued copies`),
);

/** Takes the first hop off an address. `peer` is undefined for a session of this host. */
export function splitAddress(address: string): { peer: string | undefined; id: string } {
  const slash = address.indexOf("/");
  return slash < 0 ? { peer: undefined, id: address } : { peer: address.slice(0, slash), id: address.slice(slash + 1) };
}
