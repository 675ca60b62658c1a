import type { IncomingMessage, ServerResponse } from "node:http";
import type { Mux } from "#client";
import type { CallHandlers, Host, Source, StatusLine } from "#core";
import type { JournalHost } from "#journal";
import type { Authenticate } from "#server";
import type { Home } from "../home/home.ts";

/** What the daemon gives a feature. */
export interface Daemon {
  readonly home: Home;
  /** This host's sessions, with no feature in between. */
  readonly journal: JournalHost;
  readonly mux: Mux;
  /** This host's sessions through every feature. It can be kept at once, and used from `start` on. */
  readonly own: Host;
  /** `own` and the mux, joined by address, with every feature's `calls`: what the owner's token reaches. Likewise. */
  readonly host: Host;
  /** Where it listens, and the address that others use if that differs. Set from `start` on. */
  readonly url: string;
  readonly publicUrl: string | undefined;
  /** What any token reaches: the owner's, the printed link's, or a feature's. */
  readonly authenticate: Authenticate;
  /** Adds a peer for good, by any link that `peer add` takes. It is dialled in the background. */
  addPeer(name: string, link: string, options?: { insecureHttp?: boolean }): Promise<void>;
  /** Writes a line to the daemon's log. */
  log(message: string): void;
}

/** What a feature gives the daemon. */
export interface Feature {
  /** The `own` that it was opened with, wrapped. Calls that are routed by address are answered here. */
  own?: Source;
  /** Answered before routing, for every token that the call's scope allows. */
  calls?: CallHandlers;
  /** Answered only for this machine's own commands, never through the port: calls that define a program to run. */
  localCalls?: CallHandlers;
  /** Returns true if it takes the request, which has passed the Origin and Host checks but has shown no token. */
  http?(request: IncomingMessage, response: ServerResponse): boolean;
  authenticate?: Authenticate;
  /** Runs once every feature is open and the port listens. Commands wait for it, so long work goes on behind. */
  start?(): void | Promise<void>;
  /** Lines for `afterseq status`. */
  status?(): StatusLine[] | Promise<StatusLine[]>;
  /** Runs, outermost feature first, while the journal and the mux are still open. */
  close?(): void | Promise<void>;
}

/** `own` is this host's sessions through the features that were opened before. */
export type OpenFeature = (daemon: Daemon, own: Source) => Feature | Promise<Feature>;
