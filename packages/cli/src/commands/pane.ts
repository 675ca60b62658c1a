import type { AddCommands } from "../command.ts";

export const paneCommands: AddCommands = () => {};
