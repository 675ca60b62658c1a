import { AfterseqError, linkPath, messageOf, type Port, parseLink, portDialler, type Wire } from "#core";
import { openSocket } from "#socket";

/** Opens a byte stream to a host. `signal` aborts when the attempt is given up. */
export type Dial = (signal: AbortSignal) => Promise<{ wire: Wire; token: string }>;

/** A link as `serve` gives it, a function that finds one for each dial, or a MessagePort that `servePort` serves. */
export type LinkSource = string | (() => string | Promise<string>) | Port;

export interface PeerOptions {
  link?: LinkSource | undefined;
  /** In place of `link`: any other way to a host. */
  dial?: Dial | undefined;
  /** How long a dial may take, hello included. */
  dialTimeoutMs?: number | undefined;
  /** Allows plain HTTP beyond loopback, where the token and the chats cross the network unencrypted. */
  insecureHttp?: boolean | undefined;
  /** Resumes the peer's machine. Called only when the user asks. */
  wake?: (() => unknown) | undefined;
  /** Says, without waking the machine, whether it is running. It is dialled only if so. */
  probe?: (() => boolean | Promise<boolean>) | undefined;
  /** Drops a link that has been quiet for this long, so that the machine can suspend. */
  idleMs?: number | undefined;
}

export type Target = LinkSource | PeerOptions;

/** Checks a target at once, so that a bad link is an error now and not a peer that never connects. */
export function resolveTarget(target: Target): PeerOptions & { dial: Dial } {
  const options = typeof target === "object" && !("postMessage" in target) ? target : { link: target };
  const { link, insecureHttp = false } = options;
  if (options.dial) return { ...options, dial: options.dial };
  if (link === undefined) throw new AfterseqError("invalid", "A peer needs a link.");
  if (typeof link === "object") return { ...options, dial: portDial(link) };
  if (typeof link === "string") parseLink(link, { insecureHttp });
  const dial: Dial = async (signal) => {
    const { url, token } = parseLink(typeof link === "string" ? link : await link(), { insecureHttp });
    signal.throwIfAborted();
    const socketUrl = new URL(url.href.replace(/^http/, "ws").replace(/\/$/, "") + linkPath);
    try {
      return { wire: await openSocket(socketUrl, signal), token };
    } catch (cause) {
      throw new AfterseqError("unreachable", `Cannot reach ${url.host}: ${messageOf(cause) || "no answer"}.`, {
        cause,
      });
    }
  };
  return { ...options, dial };
}

function portDial(port: Port): Dial {
  const open = portDialler(port);
  return async () => ({ wire: open(), token: "" });
}
