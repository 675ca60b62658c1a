import { type CopiesStatus, counted, formatBytes, type OutboxItem, type StatusLine, version } from "#core";
import type { Context } from "../../context.ts";
import { colors } from "../../terminal/colors.ts";
import { peerWords } from "../../terminal/states.ts";
import { table } from "../../terminal/table.ts";
import { safeLine } from "../../terminal/text.ts";
import { ago } from "../../terminal/time.ts";

const warning = (label: string, text: string): StatusLine => ({ label, text, warning: true });

export async function printStatus(context: Context): Promise<void> {
  const host = await context.connect();
  const [{ sessions, damaged, ...daemon }, { hostId, error }, peers, copies, outbox] = await Promise.all([
    host.call("status", {}),
    host.call("meta", {}),
    host.call("peers", {}),
    host.call("copies", {}),
    host.call("outbox", {}),
  ]);
  const store = { kind: daemon.store, sessions, damaged, error };
  context.result({ ...daemon, hostId, store, peers, copies, outbox }, () => {
    const cells = (line: StatusLine): string[] => [
      colors.bold(safeLine(line.label)),
      line.warning ? colors.yellow(safeLine(line.text)) : safeLine(line.text),
    ];
    const first: StatusLine[] = [
      {
        label: "Daemon",
        text: `${daemon.version}, pid ${daemon.pid}, at ${daemon.url}, started ${ago(daemon.startedAt)}`,
      },
      ...(daemon.version === version
        ? []
        : [warning("", `This command is ${version}. \`afterseq stop\` lets that take over.`)]),
      ...(daemon.publicUrl ? [{ label: "Public URL", text: daemon.publicUrl }] : []),
      { label: "Home", text: daemon.home },
      {
        label: "Store",
        text: `${sessions === null ? "Cannot be listed" : counted(sessions, "session")}, in ${daemon.location}`,
      },
      ...(error ? [warning("", `Failing: ${error.message}`)] : []),
      ...(damaged.length > 0
        ? [warning("", `${counted(damaged.length, "session")} damaged: run \`afterseq verify\``)]
        : []),
    ];
    const peerCells = peers.map(({ name, state, syncedAt }, i) => [
      i === 0 ? colors.bold("Peers") : "",
      `${name}: ${peerWords[state]}${state === "connected" || syncedAt === null ? "" : `, last heard ${ago(syncedAt)}`}`,
    ]);
    return table(
      [],
      [
        ...first.map(cells),
        ...(peers.length > 0 ? peerCells : [cells({ label: "Peers", text: "none" })]),
        ...[...copyLines(copies), outboxLine(outbox), ...daemon.lines].map(cells),
      ],
    );
  });
}

function copyLines({
  copies,
  bytes,
  maxBytes,
  pinned,
  rescued,
  keptBytes,
  maxKeptBytes,
  halted,
  error,
}: CopiesStatus): StatusLine[] {
  const kept = `${pinned} pinned and ${rescued} rescued, in ${formatBytes(keptBytes)} of ${formatBytes(maxKeptBytes)}`;
  return [
    { label: "Copies", text: `${copies}, in ${formatBytes(bytes)} of ${formatBytes(maxBytes)}` },
    ...(pinned + rescued > 0 ? [{ label: "", text: kept }] : []),
    ...(rescued > 0 ? [warning("", "A rescued copy may be the last of its chat: `afterseq ls --rescued`")] : []),
    ...(error ? [warning("", `Not reaching the disk: ${error.message}`)] : []),
    ...halted.map(({ address, error }) => warning("", `${address} is not syncing: ${error.message}`)),
  ];
}

function outboxLine(outbox: OutboxItem[]): StatusLine {
  const held = outbox.filter(({ state }) => state === "held").length;
  const text = outbox.length === 0 ? "empty" : `${outbox.length - held} queued, ${held} held: \`afterseq outbox\``;
  return { label: "Outbox", text, warning: held > 0 };
}
