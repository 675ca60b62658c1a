import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "#client";
import type { Trial } from "./trial.ts";

/** Traces a host's system calls. Each record must be written to the log and synced before its ack and its broadcast. */
export async function syncOrder(trial: Trial, rounds: number) {
  const trace = join(trial.folder, "trace");
  const calls = "trace=write,pwrite64,writev,sendmsg,sendto,fsync,fdatasync";
  const host = trial.start(["strace", "-f", "-y", "-s", "100000", "-e", calls, "-o", trace]);
  const link = await host.ask("host", { path: join(trial.folder, "journal") });
  const [writer, reader] = [await connect(link), await connect(link)];
  try {
    const session = await writer.create({ id: "a" });
    const pages = (await reader.session("a")).read({ follow: true });
    for (let round = 0; round < rounds; round++) {
      // Twice, since the log may cut one in two.
      await Promise.all([pages.next(), session.append([{ type: "note", text: `mark-${round}-mark-${round}-` }])]);
    }
    await pages.return(undefined);
  } finally {
    await Promise.all([writer.close(), reader.close()]);
    // So that strace finishes its file.
    await host.ask("exit").catch(() => {});
  }

  const at = { written: [], synced: [], acknowledged: [], broadcast: [] };
  /** By log, the records that it has been given. By thread, those that its present sync covers. */
  const [unsynced, syncing] = [new Map(), new Map()];
  readFileSync(trace, "latin1")
    .split("\n")
    .forEach((line, index) => {
      const [, thread, call, file = ""] = /^(\d+) +(?:<\.\.\. )?(\w+)(?:\(\d+<(.*?)>)?/.exec(line) ?? [];
      const marks = [...line.matchAll(/mark-(\d+)-/g)].map(([, round]) => Number(round));
      if (call?.endsWith("sync")) {
        if (file) syncing.set(thread, unsynced.get(file)?.splice(0) ?? []);
        if (/= 0$/.test(line)) for (const round of syncing.get(thread)) at.synced[round] ??= index;
      } else if (file.endsWith(".log")) {
        for (const round of marks) at.written[round] ??= index;
        unsynced.set(file, [...(unsynced.get(file) ?? []), ...marks]);
      } else if (/^(socket|TCP)/.test(file)) {
        for (const round of marks) at.broadcast[round] ??= index;
        if (line.includes("appended")) at.acknowledged.push(index);
      }
    });
  trial.count("acknowledged", at.acknowledged.length);
  for (let round = 0; round < rounds; round++) {
    const [written, synced, acknowledged, broadcast] = Object.values(at).map((lines) => lines[round]);
    const inOrder = written < synced && synced < acknowledged && synced < broadcast;
    trial.count("synced before the ack and the broadcast", Number(inOrder));
    trial.check(inOrder, `Record ${round + 1}: ${JSON.stringify({ written, synced, acknowledged, broadcast })}`);
  }
}
