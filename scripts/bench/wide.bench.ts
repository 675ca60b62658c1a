// Every feature through every interface, for a new user and for ten times a heavy one: what grows faster than its job
// shows here. Linux only. WORK is a pattern that chooses rows. Those that need a slow setup come only with the row that
// begins it: "pane: list", "library: sync a peer", and the commands "import", "sync vm", "fork long talk" and "retention".

import { figure, printTable } from "./measure.ts";
import { editor } from "./wide/acp.ts";
import { agents } from "./wide/agents.ts";
import { deletes } from "./wide/deletes.ts";
import { imports } from "./wide/imports.ts";
import { pane } from "./wide/pane.ts";
import { commandPeer, libraryPeer } from "./wide/peers.ts";
import { commandReads, libraryReads, mcpReads, restReads, socketReads } from "./wide/reads.ts";
import { openRig } from "./wide/rig.ts";
import { tokens, writes } from "./wide/writes.ts";

const sizes = { small: { sessions: 100, records: 10_000 }, large: { sessions: 10_000, records: 1_000_000 } };
/** In order: each finds the home as those before it left it. */
const steps = [
  libraryReads,
  socketReads,
  commandReads,
  restReads,
  mcpReads,
  pane,
  libraryPeer,
  imports,
  commandPeer,
  writes,
  tokens,
  agents,
  editor,
  deletes,
];

const columns = [];
for (const size of Object.values(sizes)) {
  const closers = [];
  try {
    const rig = await openRig(size, closers);
    for (const step of steps) await step(rig);
    columns.push(rig.cells);
  } finally {
    for (const close of closers.reverse()) await close();
  }
}
console.log("MB is the most that the daemon held, plus the command.\n");
printTable(
  [
    "work",
    ...Object.values(sizes).flatMap((size) => [
      `${figure(size.sessions)} sessions, ${figure(size.records)} records: ms`,
      "MB",
    ]),
    "growth, for 100x",
  ],
  [...columns[0].keys()].map((name) => {
    const [small, large] = columns.map((cells) => Number(cells.get(name)[0].replaceAll(",", "")));
    return [name, ...columns.flatMap((cells) => cells.get(name)), `${figure(large / small)}x`];
  }),
);
