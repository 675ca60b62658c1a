import { runAgents } from "#agents";
import { openMux } from "#client";
import { openJournal } from "#journal";
import { route, serve } from "#server";
import { scriptedCallback } from "./callback-agent.ts";
import { closing, scratch } from "./scratch.ts";

/** Calls the REST API of `url` with one token. */
export function restClient({ url, token }: { url: string; token: string }) {
  const raw = (path: string, init: RequestInit = {}) =>
    fetch(`${url}/api/v1${path}`, { ...init, headers: { authorization: `Bearer ${token}`, ...init.headers } });
  const send = async (method: string, path: string, body?: unknown, headers = {}) => {
    const response = await raw(path, { method, headers, body: typeof body === "string" ? body : JSON.stringify(body) });
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : null };
  };
  return {
    raw,
    get: (path: string, headers?) => send("GET", path, undefined, headers),
    post: (path: string, body: unknown, headers?) => send("POST", path, body, headers),
    delete: (path: string) => send("DELETE", path),
  };
}

/** A journal with the agent `echo`, served. */
export async function servedHost(options = {}) {
  const journal = closing(await openJournal({ path: scratch() }));
  const host = closing(await runAgents({ source: journal, agents: { echo: scriptedCallback } }));
  const server = closing(await serve({ source: host, ...options }));
  return { journal, host, server, api: restClient(server) };
}

/** `servedHost` as the peer `vm` of another served machine. */
export async function servedPair(muxOptions = {}) {
  const vm = await servedHost();
  const journal = closing(await openJournal({ path: scratch() }));
  const mux = closing(await openMux({ path: scratch(), peers: { vm: vm.server.link }, ...muxOptions }));
  const source = route(journal.source, mux.source);
  const server = closing(await serve({ source }));
  return { vm, journal, mux, source, server, api: restClient(server) };
}
