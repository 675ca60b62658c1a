import type { Scope } from "./calls/definition.ts";

/** What a token allows. */
export interface Grant {
  scope: Scope;
  /** Whether it reaches this machine's peers as well as its own sessions. */
  peers: boolean;
}
