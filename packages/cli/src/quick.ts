// The commands that people and scripts run all the time. They are also built alone, as one file that loads quickly.

import { insightCommands } from "./commands/insights.ts";
import { readCommands } from "./commands/reads.ts";
import { writeCommands } from "./commands/writes.ts";
import { run } from "./program.ts";

void run([readCommands, writeCommands, insightCommands]);
