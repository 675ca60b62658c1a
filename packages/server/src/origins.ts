import type { IncomingMessage } from "node:http";
import { AfterseqError, isLoopback } from "#core";

function parseUrl(text: string): URL | undefined {
  return URL.canParse(text) ? new URL(text) : undefined;
}

/** Which web pages may use a server. A loopback bind does not keep them out, and DNS can point any name at it. */
export class Origins {
  readonly #origins = new Set<string>();
  readonly #hostnames = new Set<string>();

  /** `own` are the URLs that the server goes by; `others`, the origins of other pages that may use it. */
  constructor(own: readonly string[], others: readonly string[]) {
    for (const url of own) this.#hostnames.add(new URL(url).hostname);
    for (const text of [...own, ...others]) {
      const url = parseUrl(text);
      if (!url?.host)
        throw new AfterseqError("invalid", `"${text}" is not an origin. One looks like https://example.com.`);
      // Not `url.origin`, which is "null" for a desktop app's own scheme.
      this.#origins.add(`${url.protocol}//${url.host}`);
    }
  }

  /** Why a request is refused, if it is a browser's and not from an allowed page. */
  refusal({ headers }: IncomingMessage): string | undefined {
    const { origin, host = "" } = headers;
    if (origin === undefined && headers["sec-fetch-site"] === undefined) return undefined;
    const hostname = parseUrl(`http://${host}`)?.hostname ?? "";
    if (!isLoopback(hostname) && !this.#hostnames.has(hostname))
      return "This host name is not allowed. See --public-url.";
    if (origin === undefined || origin === `http://${host}` || this.#origins.has(origin)) return undefined;
    return "Pages from this origin are not allowed. See --allow-origin.";
  }
}
