// An agent lists its modes as `modes`, or as a configuration option, or as both. Each has its own request to change them.

import * as v from "valibot";
import { configOption } from "./config-option.ts";

/** Claude Code and Codex start in modes in which a model approves for the user. Each has one that asks. */
const approving = /^(auto|acceptEdits|bypassPermissions|agent|agent-full-access|autoEdit|yolo)$/;
const asking = /^(default|read-only)$/;

const Modes = v.object({
  modes: v.object({ currentModeId: v.string(), availableModes: v.array(v.object({ id: v.string() })) }),
});
const Value = v.object({ value: v.string() });
const Select = v.object({
  id: v.string(),
  currentValue: v.string(),
  options: v.array(v.union([Value, v.object({ options: v.array(Value) })])),
});

type ModeRequest = [method: string, params: object];

/**
 * The request that puts a session in the `chosen` mode or, with none, in one that asks. `session` is the response that
 * opened it. Throws if it would be left approving for a user who has not chosen that.
 */
export function modeRequest(session: unknown, chosen: string | undefined): ModeRequest | undefined {
  const { current, offered, request } = modesOf(session);
  if (chosen !== undefined) return request(chosen);
  if (!approving.test(current)) return undefined;
  const asks = offered.find((id) => asking.test(id));
  if (asks !== undefined) return request(asks);
  const advice = `Add it again with --mode and one of: ${offered.join(", ")}`;
  throw new Error(`starts in the mode "${current}", in which it approves for you. ${advice}`);
}

function modesOf(session: unknown): { current: string; offered: string[]; request(id: string): ModeRequest } {
  const request = (modeId: string): ModeRequest => ["session/set_mode", { modeId }];
  if (v.is(Modes, session)) {
    return { current: session.modes.currentModeId, offered: session.modes.availableModes.map(({ id }) => id), request };
  }
  const option = configOption(session, "mode");
  if (!v.is(Select, option)) return { current: "", offered: [], request };
  return {
    current: option.currentValue,
    offered: option.options.flatMap((each) => ("value" in each ? each : each.options)).map(({ value }) => value),
    request: (value) => ["session/set_config_option", { configId: option.id, value }],
  };
}
