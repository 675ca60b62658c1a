// Routes are in the fragment, so that no address or search reaches a proxy's log.

import { Value } from "./value.ts";

export type Route =
  | { screen: "home" | "setup" }
  | { screen: "chat"; address: string; seq?: number | undefined }
  | { screen: "usage"; address?: string | undefined }
  | { screen: "search"; text: string };

const encode = (text: string): string => encodeURIComponent(text.toWellFormed()).replaceAll("%2F", "/");

export function hrefOf(route: Route): string {
  switch (route.screen) {
    case "home":
      return "#/";
    case "setup":
      return "#/setup";
    case "chat":
      return `#/chat/${encode(route.address)}${route.seq ? `?seq=${route.seq}` : ""}`;
    case "usage":
      return `#/usage${route.address ? `/${encode(route.address)}` : ""}`;
    case "search":
      return `#/search${route.text ? `/${encode(route.text)}` : ""}`;
  }
}

function parseRoute(hash: string): Route {
  const [, screen, encoded = "", seq] = /^#\/(\w+)\/?([^?]*)(?:\?seq=(\d+))?/.exec(hash) ?? [];
  // Unlike decodeURIComponent, this takes a stray percent sign.
  const rest = new URLSearchParams(`_=${encoded.replace(/[+&]/g, encodeURIComponent)}`).get("_") ?? "";
  if (screen === "chat" && rest) return { screen, address: rest, seq: seq ? Number(seq) : undefined };
  if (screen === "usage") return { screen, address: rest || undefined };
  if (screen === "search") return { screen, text: rest };
  return { screen: screen === "setup" ? screen : "home" };
}

export const route = new Value(parseRoute(location.hash));
addEventListener("hashchange", () => route.set(parseRoute(location.hash)));

export function go(to: Route): void {
  location.hash = hrefOf(to);
}

/** Goes to `href` with no new entry in the history. */
export function replaceRoute(href: string): void {
  history.replaceState(null, "", href);
  route.set(parseRoute(href));
}
