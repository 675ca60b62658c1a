import type { AddCommands } from "../command.ts";

export const moveCommands: AddCommands = () => {};
