// The machines that the docs speak of, in scratch homes: the reader's own, and its peers `vm` and `gpu`. Each has the
// agent `opencode`, the scripted one. ssh, docker and kubectl lead to `vm`, and nothing leads off this machine.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { openJournal } from "#journal";
import { serve } from "#server";
import { claude, codex } from "../import/chats.ts";
import { bin, TestHome, toJsonLines } from "./cli.ts";
import { notes } from "./records.ts";
import { scriptedCommand } from "./scripted-agent.ts";

const root = join(import.meta.dirname, "../..");
const prelude = readFileSync(join(import.meta.dirname, "docs-shell.sh"), "utf8");
const quoted = (words: string[]) => words.map((word) => `'${word}'`).join(" ");

const sessions = { here: ["a", "demo", "fix"], vm: ["a", "fix", "ID"], gpu: [] };

/** Whether the text makes this session itself, so that it must not be there before. */
function makes(text: string, machine: string, id: string) {
  const address = machine === "here" ? id : `${machine}/${id}`;
  const ways = [`new ${address}`, `"id": "${address}"`, `move ${id} ${machine}`];
  return ways.some((way) => new RegExp(`${way}(?![\\w/])`).test(text));
}

function write(path: string, content: string, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
}

/** Leaves `host` with a copy of a `vm/fix` that the real `vm` never had, and so will be rescued. */
async function copyLostChat(host, path: string) {
  const journal = await openJournal({ path });
  await (await journal.create({ id: "fix", agent: "opencode" })).append(notes(24));
  const server = await serve({ source: journal, port: 0 });
  await host.call("peer.add", { name: "vm", link: server.link });
  await host.call("sync", {});
  await server.close();
  await journal.close();
}

export class DocsWorld {
  readonly #homes: TestHome[] = [];
  readonly #here = this.#home();
  readonly #env: Record<string, string | undefined> = {};
  #group: number | undefined;

  /** Sets up what `text`, the code that will be run, has need of. Daemons are slow to start. */
  async prepare(text: string) {
    mkdirSync(this.#at("project/node_modules"), { recursive: true });
    symlinkSync(root, this.#at("project/node_modules/afterseq"));
    symlinkSync(join(root, "node_modules"), this.#at("node_modules"));
    this.#program("../bin/afterseq", `exec ${quoted([process.execPath, bin])} "$@"`);
    this.#program("../bin/opencode", `exec ${quoted(scriptedCommand)}`);
    this.#program("../bin/virsh", "echo running");

    const [here, vm, gpu] = await Promise.all([
      /afterseq |LINK|API|TOKEN|connectDaemon|"afterseq"/.test(text) && this.#start("here", this.#here, text),
      /afterseq .*\b(vm\b|ssh|docker|kubectl)|^ssh /m.test(text) && this.#start("vm", this.#home(), text),
      /\bgpu\b|start-vm/.test(text) && this.#start("gpu", this.#home(), text),
    ]);
    const onVm = vm ? `cd '${vm.home.root}'; export HOME=$PWD AFTERSEQ_HOME='${vm.home.folder}'` : "exit 1";
    const remote = `${onVm}\ncase "$*" in *stdio) exec afterseq stdio ;; esac\nshift; exec sh -c "$*"`;
    for (const name of ["ssh", "docker", "kubectl"]) this.#program(`../bin/${name}`, remote);
    if (gpu) this.#program("start-vm.sh", `echo '${gpu.link}'`);
    if (!here) return;
    Object.assign(this.#env, { LINK: here.link, API: `${here.url}/api/v1`, TOKEN: here.token });
    if (text.includes("rescued/")) await copyLostChat(here.host, this.#at("lost"));
    for (const [name, peer] of Object.entries({ vm, gpu })) {
      if (peer && !text.includes(`peer add ${name}`)) await here.host.call("peer.add", { name, link: peer.link });
    }
    await here.host.call("sync", {});
  }

  /** Writes a file in the folder where scripts run. */
  write(name: string, content: string, mode = 0o644) {
    write(this.#at("project", name), content, mode);
  }

  /** Runs a script in bash, to its end or its first failure. */
  async run(script: string, timeoutMs: number) {
    const env = {
      ...this.#here.env,
      ...this.#env,
      PATH: [this.#at("bin"), dirname(process.execPath), process.env.PATH].join(delimiter),
      BROWSER: "true",
      CODEX_HOME: undefined,
      CLAUDE_CONFIG_DIR: undefined,
      no_proxy: "127.0.0.1,localhost",
    };
    const whole = `exec >"$HOME/output" 2>&1\n${prelude}\n${script}`;
    const options = { cwd: this.#at("project"), env, stdio: "ignore", detached: true, timeout: timeoutMs } as const;
    const child = spawn("bash", ["-c", whole], options);
    this.#group = child.pid;
    const [code] = await once(child, "exit");
    return { code, output: readFileSync(this.#at("output"), "utf8") };
  }

  async close() {
    try {
      if (this.#group) process.kill(-this.#group, "SIGKILL");
    } catch {
      // The script left nothing running.
    }
    // The reader's machine goes first, or its ssh would start the daemon of `vm` again.
    await this.#here.close();
    await Promise.all(this.#homes.slice(1).map((home) => home.close()));
  }

  #home() {
    const home = new TestHome();
    const rollout = codex();
    const lines = [rollout.header("rollout"), ...rollout.ask("Why?"), ...rollout.say("Because.")];
    write(join(home.root, ".codex/sessions/2026/03/01/rollout-1.jsonl"), toJsonLines(lines));
    write(join(home.root, ".claude/projects/-app/chat.jsonl"), toJsonLines(claude().turn("one")));
    mkdirSync(join(home.root, "code/shop"), { recursive: true });
    this.#homes.push(home);
    return home;
  }

  #at(...names: string[]) {
    return join(this.#here.root, ...names);
  }

  #program(name: string, body: string) {
    this.write(name, `#!/bin/sh\n${body}\n`, 0o755);
  }

  async #start(machine: keyof typeof sessions, home: TestHome, text: string) {
    const PATH = this.#at("bin") + delimiter + process.env.PATH;
    const daemon = await home.serve([], { env: { PATH } });
    const host = await home.connect();
    await host.call("agent.add", { name: "opencode", command: scriptedCommand, root: home.root });
    for (const id of sessions[machine].filter((id) => !makes(text, machine, id))) {
      await (await host.create({ id, agent: "opencode" })).append(notes(id === "fix" ? 150 : 1));
    }
    return { ...daemon, host, home };
  }
}
