import * as v from "valibot";
import { scopes } from "./calls/definition.ts";

export const WorkspaceName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use up to 64 ASCII letters, digits, dots, dashes and underscores"),
);

export const Grant = v.object({
  scope: v.picklist(scopes),
  /** Whether it reaches this machine's peers as well as its own sessions. */
  peers: v.boolean(),
  /** Set if it reaches only the sessions of one workspace. */
  workspace: v.optional(WorkspaceName),
});
/** What a token allows. */
export type Grant = v.InferOutput<typeof Grant>;
