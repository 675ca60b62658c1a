import * as v from "valibot";

/** What a token must allow, from least to most. */
export const scopes = ["read", "prompt", "write", "owner"] as const;
export type Scope = (typeof scopes)[number];

/** A query or a command. Input and output are JSON values. */
export interface CallDefinition {
  input: v.GenericSchema;
  output: v.GenericSchema;
  scope: Scope;
  /**
   * Who answers it. `address`: whoever has the session at the input's `address`. `host`: the daemon or journal that
   * is asked. `mux`: its mux.
   */
  route: "address" | "host" | "mux";
}

export const NoInput = v.object({});
export const Done = v.null();
