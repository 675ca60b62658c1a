#!/usr/bin/env node
import { agentCommands } from "./commands/agents.ts";
import { daemonCommands } from "./commands/daemon.ts";
import { frontCommands } from "./commands/fronts.ts";
import { importCommands } from "./commands/imports.ts";
import { insightCommands } from "./commands/insights.ts";
import { moveCommands } from "./commands/moves.ts";
import { paneCommands } from "./commands/pane.ts";
import { peerCommands } from "./commands/peers.ts";
import { readCommands } from "./commands/reads.ts";
import { writeCommands } from "./commands/writes.ts";
import { run } from "./program.ts";

void run([
  daemonCommands,
  paneCommands,
  peerCommands,
  readCommands,
  writeCommands,
  importCommands,
  agentCommands,
  moveCommands,
  insightCommands,
  frontCommands,
]);
