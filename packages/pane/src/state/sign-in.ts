import { formatLink } from "afterseq/client";
import { hrefOf, replaceRoute } from "./route.ts";
import { browserStorage, tabStorage } from "./storage.ts";

/** The IndexedDB database of the copies, as level is given it. */
export const storeName = "afterseq";

/** The token of a sign-in link's fragment: `#token=…`, with `&chat=ADDRESS` to start at a chat. */
function takeToken(): string | null {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token");
  if (!location.hash.startsWith("#token=") || !token) return null;
  const address = fragment.get("chat");
  replaceRoute(hrefOf(address ? { screen: "chat", address } : { screen: "home" }));
  // What was known of the daemon was known through the old token.
  if (token !== browserStorage.get("token")) browserStorage.set("daemon", null);
  browserStorage.set("token", token);
  return token;
}

/** The link to the daemon, or null when signed out. A token in the address bar is taken out of it. */
export function takeLink(): string | null {
  const token = takeToken() ?? browserStorage.get("token");
  // All tabs share one store, so they share one token.
  browserStorage.watch("token", () => location.reload());
  addEventListener("hashchange", () => {
    if (takeToken() !== null) location.reload();
  });
  return token && formatLink(new URL(".", location.href).href, token);
}

/** Signs in with a link, or a bare token, that the user has pasted. */
export function signIn(pasted: string): void {
  const text = pasted.trim();
  const start = text.indexOf("#token=");
  location.hash = start < 0 ? `#token=${encodeURIComponent(text)}` : text.slice(start);
}

/** Removes everything that the pane keeps in this browser. The database goes once the last tab has let go of it. */
export function forget(): void {
  browserStorage.clear();
  tabStorage.clear();
  try {
    indexedDB.deleteDatabase(`level-js-${storeName}`);
  } catch {
    // A browser that forbids the database has nothing in it.
  }
}

/** Every tab reloads, finds no token, and forgets. */
export function signOut(): void {
  browserStorage.set("token", null);
  replaceRoute(hrefOf({ screen: "home" }));
  location.reload();
}
