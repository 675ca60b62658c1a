import type { Socket } from "node:net";
import { connect } from "#client";
import { AfterseqError, type Host, hasCode } from "#core";
import { daemonFile, describeDaemon } from "./daemon-file.ts";
import type { Home } from "./home.ts";
import { reachDaemon } from "./launch.ts";
import { openSocket } from "./socket.ts";
import { localWire, patientRuntime } from "./socket-wire.ts";

/** Long enough for a daemon that is busy with the largest append. */
const dialTimeoutMs = 20_000;

/** This machine's own daemon is out of reach, not a peer. */
export class DaemonLost extends AfterseqError {
  constructor(message = "The daemon has stopped. Any command starts it again.") {
    super("unreachable", message);
  }
}

/**
 * Connects as the owner, over `socket` or to a daemon that is started if need be. A link that drops is dialled again,
 * but that starts no daemon: one that was stopped stays stopped.
 */
export async function connectHome(home: Home, socket?: Socket): Promise<Host> {
  let first: Socket | undefined = socket ?? (await reachDaemon(home));
  const dial = async () => {
    const opened = first ?? (await openSocket(home));
    first = undefined;
    if (!opened) throw new DaemonLost();
    return { wire: localWire(opened, () => new DaemonLost()), token: daemonFile(home).value?.ownerToken ?? "" };
  };
  try {
    return await connect(
      { dial, dialTimeoutMs },
      patientRuntime(() => true),
    );
  } catch (error) {
    if (error instanceof DaemonLost || !hasCode(error, "unreachable", "incompatible", "unauthorized")) throw error;
    const fault = error.code === "unreachable" ? "does not answer." : `refuses this command. ${error.message}`;
    throw new DaemonLost(`The daemon (${describeDaemon(home)}) ${fault} If that lasts, end its process.`);
  }
}
