import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

/**
 * Waits for its stdin to close, then ends the process $1, its descendants and their process groups: politely, and after
 * two seconds by force. Agents often start each tool in a group of its own, so one group is not enough.
 */
const script = String.raw`
family() {
  if [ -r /proc/self/stat ]; then cat /proc/[0-9]*/stat; else ps -A -o pid= -o stat= -o ppid= -o pgid=; fi |
    awk -v seeds="$*" '
      { sub(/ \(.*\)/, ""); if ($2 !~ /^Z/) { parent[$1] = $3; group[$1] = $4 } }
      END {
        for (n = split(seeds, seed); n > 0; n--) ours[seed[n]] = 1
        do {
          grew = 0
          for (p in parent) if (!(p in ours) && (parent[p] in ours || group[p] in ours)) ours[p] = grew = 1
        } while (grew)
        for (p in ours) if (p in parent) printf "%s ", p
      }'
}
trap '' HUP INT TERM
read -r _
left=$(family "$1")
kill -TERM $left
exec 3>&- 4>&- 5>&-
for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
  left=$(family "$1" $left)
  [ -z "$left" ] && exit
  sleep 0.1
done
kill -KILL $(family "$1" $left)
`;

/**
 * Sees to it that `child`, the leader of a process group, and all that it started end when this process does, even by
 * SIGKILL. Returns what ends them sooner.
 */
export function guard(child: ChildProcessWithoutNullStreams): () => Promise<void> {
  // It holds the child's pipes open. Else the child could exit first, and leave no trace of which processes were its.
  const watchdog = spawn("/bin/sh", ["-c", script, "afterseq-watchdog", String(child.pid)], {
    stdio: ["pipe", "ignore", "ignore", child.stdin, child.stdout, child.stderr],
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    cwd: "/",
    detached: true,
  });
  const gone = new Promise((resolve) => watchdog.once("exit", resolve).once("error", resolve));
  void gone.then(() => child.kill("SIGKILL"));
  return async () => {
    watchdog.stdin?.destroy();
    await gone;
  };
}
