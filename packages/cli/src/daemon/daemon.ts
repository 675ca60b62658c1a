import { answering, type CallHandlers, Host, hasCode, messageOf, type Source, version, wrapSource } from "#core";
import { openJournal } from "#journal";
import {
  type Authenticate,
  newToken,
  restrict,
  route,
  type ServeOptions,
  type Server,
  sameToken,
  serve,
} from "#server";
import { type DaemonOptions, daemonFile } from "../home/daemon-file.ts";
import type { Home } from "../home/home.ts";
import { openAgents } from "./agents.ts";
import { claim } from "./claim.ts";
import type { Daemon, Feature, OpenFeature } from "./feature.ts";
import { foldedSnapshot } from "./folded-snapshot.ts";
import { openForks } from "./forks.ts";
import { openFronts } from "./fronts.ts";
import { openImports } from "./imports.ts";
import { openInsights } from "./insights.ts";
import { serveLocally } from "./local-server.ts";
import { openMoves } from "./moves.ts";
import { openPane } from "./pane.ts";
import { Peers } from "./peers.ts";

/** From the journal outwards. HTTP requests are offered in this order too. */
const openers: OpenFeature[] = [openAgents, openForks, openMoves, openImports, openInsights, openFronts, openPane];

/** Only the default home tries it, so that two homes on one machine do not take turns at one port. */
const defaultPort = 7433;

export interface StartOptions {
  /** Each one that is given replaces the one that the home remembers. */
  options: DaemonOptions;
  /** Forget the remembered ones first. */
  reset: boolean;
  log(message: string): void;
  /** Asks whoever started the daemon to close it and end the process. */
  stop(): void;
}

export type RunningDaemon = Pick<Server, "url" | "token" | "link" | "close">;

/** Starts the one daemon of a home. */
export async function startDaemon(home: Home, start: StartOptions): Promise<RunningDaemon> {
  const opened: Pick<Feature, "close">[] = [];
  const close = async (): Promise<void> => {
    for (const part of opened.splice(0).reverse()) {
      try {
        await part.close?.();
      } catch (error) {
        start.log(`While stopping: ${messageOf(error)}`);
      }
    }
  };
  const keep = <T extends Pick<Feature, "close">>(part: T): T => {
    opened.push(part);
    return part;
  };
  try {
    return { ...(await assemble(home, start, keep)), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function assemble(
  home: Home,
  { options: given, reset, log, stop }: StartOptions,
  keep: <T extends Pick<Feature, "close">>(part: T) => T,
): Promise<Omit<RunningDaemon, "close">> {
  const startedAt = Date.now();
  const mux = keep(await claim(home));
  const file = daemonFile(home);
  const { ownerToken = newToken(), linkToken: homeToken = newToken(), options: remembered } = file.value ?? {};
  const options = { ...(reset ? {} : remembered), ...given };
  const journal = keep(
    await openJournal(options.db === undefined ? { path: home.path("journal") } : { db: options.db }),
  );
  // One link works at every daemon of a database.
  await journal.settings?.update("token", (token) => token ?? newToken());
  const linkToken = String(journal.settings?.get("token") ?? homeToken);
  const peers = new Peers(home, mux, log);

  // Features are handed these two before they are whole, so each is filled in below.
  const [own, routed] = [wrapSource(journal.source, {}), wrapSource(journal.source, {})];
  const linked = restrict(routed, { scope: "write", peers: false });
  const features: Feature[] = [keep(peers.feature)];
  const authenticate: Authenticate = (token) => {
    if (sameToken(token, ownerToken)) return { source: routed };
    if (sameToken(token, linkToken)) return { source: linked };
    return features.reduce<ReturnType<Authenticate>>((found, each) => found ?? each.authenticate?.(token), undefined);
  };
  const daemon = {
    home,
    journal,
    mux,
    own: new Host(own),
    host: new Host(routed),
    url: "",
    publicUrl: options.publicUrl,
    authenticate,
    addPeer: (name, link, more) => peers.add({ ...more, name, link }),
    log,
  } satisfies Daemon;

  let wrapped = journal.source;
  for (const open of openers) {
    const feature = keep(await open(daemon, wrapped));
    features.push(feature);
    wrapped = feature.own ?? wrapped;
  }
  const status: CallHandlers["status"] = async () => ({
    pid: process.pid,
    version,
    home: home.folder,
    url: daemon.url,
    publicUrl: options.publicUrl ?? null,
    startedAt,
    store: options.db === undefined ? "level" : "postgres",
    location: journal.location,
    ...(await census(journal)),
    lines: (await Promise.all(features.map((feature) => feature.status?.() ?? []))).flat(),
  });
  Object.assign(own, wrapSource(wrapped, {}));
  Object.assign(routed, withCalls(route(wrapped, mux.source), [{ status }, ...features.map(({ calls }) => calls)]));
  const stopSoon = (): null => {
    // After the reply has gone.
    setImmediate(stop);
    return null;
  };
  const local = withCalls(routed, [
    { stop: stopSoon, "snapshot.folded": (input) => foldedSnapshot(routed, input) },
    ...features.map(({ localCalls }) => localCalls),
  ]);

  const wantedPort = options.port ?? (home.isDefault ? defaultPort : 0);
  const serveOptions: ServeOptions = {
    ...options,
    source: linked,
    token: linkToken,
    authenticate,
    http(request, response) {
      if (features.some((feature) => feature.http?.(request, response))) return;
      response.writeHead(404, { "content-type": "text/plain" }).end("Not found.");
    },
  };
  const server = keep(
    await serve({ ...serveOptions, port: wantedPort }).catch((error) => {
      if (given.port !== undefined || !hasCode(error, "exists")) throw error;
      // The chats must stay readable here whatever has taken the port.
      return serve({ ...serveOptions, port: 0 });
    }),
  );
  daemon.url = server.url;
  const port = options.port || server.port;
  if (port !== server.port) {
    const text = `${port} is taken, so links to it fail. Free it and restart, or move for good with \`serve --port\`.`;
    features.push({ status: () => [{ label: "Port", text, warning: true }] });
    log(`Port ${text}`);
  }
  await file.update(() => ({
    ownerToken,
    linkToken: homeToken,
    options: { ...options, port },
    pid: process.pid,
    url: server.url,
  }));
  for (const feature of features) await feature.start?.();

  // A bridge from ssh shows no token. To be at this socket at all, it must run as the home's user.
  const authenticateLocally: Authenticate = (token) =>
    token === "" ? { source: linked } : sameToken(token, ownerToken) ? { source: local } : undefined;
  keep(await serveLocally(home, authenticateLocally, stop));
  return server;
}

async function census(journal: Host): Promise<{ sessions: number | null; damaged: string[] }> {
  // A store that has failed may not list, and that is when its status is most wanted.
  const rows = await journal.list().catch(() => undefined);
  const damaged = rows?.filter(({ damagedAt }) => damagedAt !== null).map(({ address }) => address) ?? [];
  return { sessions: rows?.length ?? null, damaged };
}

function withCalls(source: Source, handlers: (CallHandlers | undefined)[]): Source {
  return wrapSource(source, {
    call: answering(Object.assign({}, ...handlers), (name, input) => source.call(name, input)),
  });
}
