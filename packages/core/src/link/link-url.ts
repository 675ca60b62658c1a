import { AfterseqError } from "../error.ts";

/** What `serve` prints. The token is in the fragment, which browsers keep out of requests and logs. */
export function formatLink(url: string, token: string): string {
  return `${url.replace(/\/$/, "")}/#token=${encodeURIComponent(token)}`;
}

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[?::1\]?)$/i.test(hostname);
}

/** Splits a link into the host's URL and the token. Its errors never repeat the link, which is a secret. */
export function parseLink(link: string, { insecureHttp = false } = {}): { url: URL; token: string } {
  const url = URL.canParse(link.trim()) ? new URL(link.trim()) : undefined;
  const example = "A link looks like http://127.0.0.1:7433/#token=…, as `afterseq serve` prints it.";
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new AfterseqError("invalid", `That is not a link. ${example}`);
  }
  const token = new URLSearchParams(url.hash.slice(1)).get("token");
  if (!token) throw new AfterseqError("invalid", `The link has no token. ${example} Put it in quotes, for the #.`);
  if (url.protocol === "http:" && !isLoopback(url.hostname) && !insecureHttp) {
    throw new AfterseqError(
      "invalid",
      `Plain HTTP to ${url.hostname} would show the token and the chats to the network. ` +
        "Use https or ssh, or allow it with --insecure-http (insecureHttp in the library).",
    );
  }
  url.hash = url.search = url.username = url.password = "";
  return { url, token };
}
