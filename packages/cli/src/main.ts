#!/usr/bin/env node
import { allCommands } from "./commands/all.ts";
import { run } from "./program.ts";

void run(allCommands);
