import { type AddCommands, command, repeated, wholeNumber } from "../command.ts";
import type { AgentFlags } from "./agents/definitions.ts";
import type { ForkFlags } from "./agents/fork.ts";
import type { AnswerFlags } from "./agents/requests.ts";
import type { SendFlags } from "./agents/send.ts";

const definitions = (): Promise<typeof import("./agents/definitions.ts")> => import("./agents/definitions.ts");
const requests = (): Promise<typeof import("./agents/requests.ts")> => import("./agents/requests.ts");
const outboxes = (): Promise<typeof import("./agents/outbox.ts")> => import("./agents/outbox.ts");

export const agentCommands: AddCommands = (program, context) => {
  const addAgent = "agent add opencode --root ~/code -- opencode acp";
  const agent = command(program, "agent", "the ACP agents that this machine may run", addAgent);
  command(agent, "add <name> <command...>", "let this machine run an agent", addAgent)
    .option("--root <dir>", "its sessions run in this folder or under it (default: the current one)")
    .option("--mode <id>", "the ACP mode to put its sessions in")
    .option("--workspace <name>", "only for this workspace's sessions; may be repeated", repeated)
    .action(async (name: string, words: string[], flags: AgentFlags) =>
      (await definitions()).addAgent(context, name, words, flags),
    );
  command(agent, "ls [peer]", "list this machine's agents, or a peer's", "agent ls", "agent ls vm").action(
    async (peer: string | undefined) => (await definitions()).listAgents(context, peer),
  );
  command(agent, "rm <name>", "forget an agent; its chats stay", "agent rm opencode").action(async (name: string) =>
    (await definitions()).remove(context, "agent", name),
  );

  command(
    program,
    "send <address> <text>",
    "prompt a session's agent; - reads the text from stdin",
    'send vm/a "Run the tests" --wait',
  )
    .option("--wait", "print the reply, and return when the turn ends")
    .option("--wake", "resume the peer's machine if it is out of reach")
    .option("--image <file>", "attach a PNG, JPEG, GIF or WebP image; may be repeated", repeated)
    .action(async (address: string, text: string, flags: SendFlags) =>
      (await import("./agents/send.ts")).send(context, address, text, flags),
    );
  command(program, "pending", "list the requests that wait for an answer", "pending").action(async () =>
    (await requests()).pending(context),
  );
  command(
    program,
    "answer <address> [option]",
    "answer a request; at a terminal, without --request, shows it and asks",
    "answer vm/a --request 0k3f9x allow_once",
    'answer vm/a --request 0k3f9x --text "Use the staging database"',
  )
    .option("--request <id>", "the request, as `pending` lists it")
    .option("--text <text>", "answer a question in words")
    .action(async (address: string, option: string | undefined, flags: AnswerFlags) =>
      (await requests()).answer(context, address, option, flags),
    );
  command(program, "cancel <address>", "stop the running turn", "cancel vm/a")
    .option("--prompt <id>", "only this prompt: stop it if it runs, drop it if it waits on its host")
    .action(async (address: string, { prompt }: { prompt?: string }) => {
      const cancelled = await (await (await context.connect()).session(address)).cancel(prompt);
      context.result({ cancelled }, () => (cancelled ? "Cancelled." : "There was nothing to cancel."));
    });

  const outbox = command(program, "outbox", "list the prompts that have not reached their hosts", "outbox");
  outbox.action(async () => (await outboxes()).listOutbox(context));
  command(
    outbox,
    "send <id>",
    "send a held prompt to the history that its session has now",
    "outbox send 0k3f9x",
  ).action(async (id: string) => (await outboxes()).settle(context, "send", id));
  command(outbox, "drop <id>", "give up a queued or held prompt", "outbox drop 0k3f9x").action(async (id: string) =>
    (await outboxes()).settle(context, "drop", id),
  );

  command(
    program,
    "fork <address> [to]",
    "go on with a chat in a new session; TO is ID, PEER or PEER/ID",
    "fork vm/a --agent opencode",
    "fork vm/a other/b --at 120",
    "fork vm/a --launch cloud",
  )
    .option("--at <seq>", "the last record to take", wholeNumber)
    .option("--agent <name>", "the agent of the new session")
    .option("--cwd <dir>", "the folder that it works in")
    .option("--launch <name>", "start a machine for it with this launcher")
    .action(async (address: string, to: string | undefined, flags: ForkFlags) =>
      (await import("./agents/fork.ts")).forkChat(context, address, to, flags),
    );

  const addLauncher = "launcher add cloud -- ./start-vm.sh";
  const launcher = command(program, "launcher", "commands that start a machine for `fork --launch`", addLauncher);
  command(launcher, "add <name> <command...>", "add a command that starts a machine and prints its link", addLauncher)
    .option("--insecure-http", "allow it to print a plain HTTP link to another address")
    .action(async (name: string, words: string[], flags: { insecureHttp?: boolean }) =>
      (await definitions()).addLauncher(context, name, words, flags),
    );
  command(launcher, "ls", "list the launchers", "launcher ls").action(async () =>
    (await definitions()).listLaunchers(context),
  );
  command(launcher, "rm <name>", "forget a launcher", "launcher rm cloud").action(async (name: string) =>
    (await definitions()).remove(context, "launcher", name),
  );
};
