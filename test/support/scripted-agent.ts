import { join } from "node:path";

/** The command of an ACP agent whose prompts are its script. The top of acp-agent.js has its steps and flags. */
export const scriptedCommand = [process.execPath, join(import.meta.dirname, "acp-agent.js")];
