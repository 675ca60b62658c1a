import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { CommandError } from "../../command.ts";
import type { Context } from "../../context.ts";
import { binPath } from "../../home/launch.ts";
import { type Service, serviceFor } from "../../machines/service.ts";
import { describeEnding, runQuietly } from "../../machines/shell.ts";
import { stopDaemon } from "./stop.ts";

function serviceOf({ home }: Context): Service {
  const daemon = [process.execPath, binPath(), "--home", home.folder, "serve", "--background"];
  return serviceFor(process.platform, home, daemon, process.env.PATH ?? "");
}

/** Runs the steps in turn, and says what went wrong, if one fails. */
async function failureOf(steps: Service["start"]): Promise<string | undefined> {
  for (const step of steps) {
    const ending = await runQuietly(step).ended;
    if (ending.code !== 0) return `\`${step.join(" ")}\` ${describeEnding(ending)}`;
  }
  return undefined;
}

export async function installService(context: Context, printOnly: boolean): Promise<void> {
  const { name, path, definition, register, start, linger, unregister } = serviceOf(context);
  if (printOnly) return context.result({ name, path, definition }, () => definition.trimEnd());
  context.home.prepare();
  const existed = existsSync(path);
  // launchd will not load what is loaded. This fails, harmlessly, if it was not.
  if (existed) await failureOf(unregister);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, definition, { flush: true });
  const refusal = await failureOf(register);
  if (refusal) {
    if (!existed) rmSync(path);
    throw new CommandError(
      `The service was not installed. ${refusal}\nWithout a service manager, have \`afterseq status\` run at boot: it starts the daemon.`,
    );
  }
  await stopDaemon(context.home);
  const failure = await failureOf(start);
  if (failure) throw new CommandError(`The service is installed at ${path}, but did not start. ${failure}`);
  const atBoot = linger !== undefined && (await failureOf([linger])) === undefined;
  context.result({ name, path, atBoot }, () => `Installed ${path}. The daemon starts at ${atBoot ? "boot" : "login"}.`);
  if (linger && !atBoot) context.note('To have it start at boot, run: sudo loginctl enable-linger "$USER"');
}

export async function uninstallService(context: Context): Promise<void> {
  const { name, path, unregister } = serviceOf(context);
  const removed = existsSync(path);
  const failure = removed && (await failureOf(unregister));
  rmSync(path, { force: true });
  context.result({ name, path, removed }, () =>
    removed ? `Removed ${path}.` : "No service is installed for this home.",
  );
  if (failure) context.note(`It may still be running, and \`afterseq stop\` ends it. ${failure}`);
}
