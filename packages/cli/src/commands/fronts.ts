import type { AddCommands } from "../command.ts";

export const frontCommands: AddCommands = () => {};
