import type { AddCommands } from "../command.ts";

export const agentCommands: AddCommands = () => {};
