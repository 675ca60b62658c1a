export { connect } from "./connect.ts";
export type { Bounds } from "./copies/budget.ts";
export type { Dial, LinkSource, PeerOptions, Target } from "./link/target.ts";
export { type Mux, type MuxOptions, openMirror, openMux, type StoreOptions, type Subscribable } from "./mux.ts";
export type { View, ViewSnapshot } from "./view.ts";
