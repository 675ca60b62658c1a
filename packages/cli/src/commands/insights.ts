import type { AddCommands } from "../command.ts";

export const insightCommands: AddCommands = () => {};
