import type { AddCommands } from "../command.ts";

export const importCommands: AddCommands = () => {};
