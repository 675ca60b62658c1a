import { homedir } from "node:os";
import { join } from "node:path";
import { AfterseqError, checksum } from "#core";
import type { Home } from "../home/home.ts";
import { daemonEnvironment } from "../home/launch.ts";

type Step = readonly [string, ...string[]];

/** How one platform starts a home's daemon by itself. */
export interface Service {
  name: string;
  path: string;
  definition: string;
  /** Once the file is written. A failure here means that there is no service manager to talk to. */
  register: Step[];
  /** Once no other daemon holds the home. */
  start: Step[];
  /** Lets it start at boot and not only at login. It may need rights that the user lacks. */
  linger?: Step;
  /** Before the file is removed. */
  unregister: Step[];
}

/** `daemon` is the command that runs it. It gets this PATH, on which its agents, ssh and wake commands are found. */
export function serviceFor(platform: string, home: Home, daemon: string[], searchPath: string): Service {
  if (/\p{Cc}/u.test([...daemon, searchPath].join())) {
    throw new AfterseqError("invalid", "A service cannot have a control character in its home, program or PATH.");
  }
  const name = home.isDefault ? "afterseq" : `afterseq-${checksum(home.folder).toString(36)}`;
  if (platform === "linux") return systemd(name, daemon, searchPath);
  if (platform === "darwin") return launchd(name, daemon, searchPath, home.path("daemon.log"));
  throw new AfterseqError(
    "unsupported",
    "A service needs systemd or launchd. Have `afterseq status` run at boot: it starts the daemon.",
  );
}

function systemd(name: string, [program = "", ...args]: string[], searchPath: string): Service {
  const quote = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("%", "%%")}"`;
  const unit = `${name}.service`;
  const systemctl = (...rest: string[]): Step => ["systemctl", "--user", ...rest];
  return {
    name: unit,
    path: join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd", "user", unit),
    definition: `[Unit]
Description=afterseq daemon

[Service]
ExecStart=${[program, ...args.map((arg) => arg.replaceAll("$", "$$$$"))].map(quote).join(" ")}
Environment=${quote(`PATH=${searchPath}`)}
Environment=MALLOC_MMAP_THRESHOLD_=${daemonEnvironment.MALLOC_MMAP_THRESHOLD_}
Restart=on-failure
RestartSec=2
KillMode=mixed

[Install]
WantedBy=default.target
`,
    register: [systemctl("daemon-reload"), systemctl("enable", unit)],
    start: [systemctl("restart", unit)],
    linger: ["loginctl", "--no-ask-password", "enable-linger"],
    unregister: [systemctl("disable", "--now", unit)],
  };
}

function launchd(name: string, daemon: string[], searchPath: string, logPath: string): Service {
  const string = (text: string): string =>
    `<string>${text.replace(/[<>&]/g, (mark) => `&#${mark.charCodeAt(0)};`)}</string>`;
  const domain = `gui/${process.getuid?.()}`;
  const path = join(homedir(), "Library", "LaunchAgents", `${name}.plist`);
  return {
    name,
    path,
    definition: `<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>${string(name)}
  <key>ProgramArguments</key><array>${daemon.map(string).join("")}</array>
  <key>EnvironmentVariables</key><dict><key>PATH</key>${string(searchPath)}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardErrorPath</key>${string(logPath)}
</dict>
</plist>
`,
    register: [["launchctl", "enable", `${domain}/${name}`]],
    start: [["launchctl", "bootstrap", domain, path]],
    unregister: [["launchctl", "bootout", `${domain}/${name}`]],
  };
}
