import { readFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { extname } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { OpenFeature } from "./feature.ts";

/** The build puts the pane beside the bundles of the daemon. */
const folder = new URL("pane/", import.meta.url);

/** No dots but the extension's, so no path can leave the folder. */
const filePath = /^\/((?:assets\/)?[\w-]+\.\w+)?(?:\?|$)/;

const contentTypes = new Map([
  [".html", "text/html; charset=utf-8"],
  [".js", "text/javascript; charset=utf-8"],
  [".css", "text/css; charset=utf-8"],
  [".svg", "image/svg+xml"],
  [".webmanifest", "application/manifest+json"],
]);

/** Whatever a chat may hold, the page runs only our scripts and talks only to this daemon. */
const policy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' data:",
  "connect-src 'self'",
  "worker-src 'self'",
  "manifest-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];

const safetyHeaders = {
  "content-security-policy": policy.join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-dns-prefetch-control": "off",
};

async function sendFile(response: ServerResponse, name: string, type: string): Promise<void> {
  const body = await readFile(new URL(name, folder)).catch(() => undefined);
  if (!body) {
    const why = name === "index.html" ? "The pane is not built. Run `npm run build`." : "Not found.";
    response.writeHead(404, { ...safetyHeaders, "content-type": "text/plain" }).end(why);
    return;
  }
  // An asset's name holds a hash of its content.
  const caching = name.startsWith("assets/") ? "public, max-age=31536000, immutable" : "no-cache";
  const headers = { ...safetyHeaders, "content-type": type, "cache-control": caching, vary: "accept-encoding" };
  if (!/\bgzip\b/.test(response.req.headers["accept-encoding"] ?? "")) response.writeHead(200, headers).end(body);
  else response.writeHead(200, { ...headers, "content-encoding": "gzip" }).end(await promisify(gzip)(body));
}

/** Serves the pane's files. They are the same for everyone and hold no chat, so they take no token. */
export const openPane: OpenFeature = () => ({
  http(request, response) {
    const match = filePath.exec(request.url ?? "");
    const name = match?.[1] ?? "index.html";
    const type = contentTypes.get(extname(name));
    if (!match || !type || (request.method !== "GET" && request.method !== "HEAD")) return false;
    void sendFile(response, name, type);
    return true;
  },
});
