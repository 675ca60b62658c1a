import * as v from "valibot";
import type { CallDefinition } from "./definition.ts";

export const WorkspaceName = v.pipe(
  v.string(),
  v.regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use up to 64 ASCII letters, digits, dots, dashes and underscores"),
);

/** The id that a workspace's session has on its host. Without `id`, what all of them start with. */
export function inWorkspace(workspace: string, id = ""): string {
  return `@ws:${workspace}:${id}`;
}

/** The workspace that a session belongs to, if any. Takes an id, or an address that ends in one. */
export function workspaceOf(address: string): string | undefined {
  return /(?:^|\/)@ws:([A-Za-z0-9][\w.-]{0,63}):[^/]+$/.exec(address)?.[1];
}

export const accessCalls = {} satisfies Record<string, CallDefinition>;
