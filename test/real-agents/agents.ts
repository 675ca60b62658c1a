import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

function write(file: string, text: string) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

/** For each agent: its pinned package, its command, and what points it at the model and keeps it off the network. */
const agents = {
  opencode: {
    pinned: "opencode-ai@1.19.5",
    command: ["opencode", "acp"],
    configure(home: string, url: string) {
      const models = {
        m: {
          name: "Scripted",
          tool_call: true,
          cost: { input: 2, output: 10 },
          limit: { context: 200_000, output: 8000 },
        },
      };
      const scripted = { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1`, apiKey: "none" }, models };
      const choice = { model: "scripted/m", small_model: "scripted/m", enabled_providers: ["scripted"] };
      const config = {
        provider: { scripted },
        ...choice,
        permission: { bash: "ask" },
        autoupdate: false,
        share: "disabled",
      };
      write(join(home, ".config/opencode/opencode.json"), JSON.stringify(config));
      const off = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE"];
      return { ...Object.fromEntries(off.map((what) => [`OPENCODE_DISABLE_${what}`, "1"])), OPENCODE_PURE: "1" };
    },
  },
  claude: {
    pinned: "@agentclientprotocol/claude-agent-acp@0.117.1",
    command: ["claude-agent-acp"],
    configure: (_home: string, url: string) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "none",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
    }),
  },
  codex: {
    pinned: "@agentclientprotocol/codex-acp@2.14.1",
    command: ["codex-acp"],
    configure(home: string, url: string) {
      const lines = [
        ['model = "scripted"', 'model_provider = "scripted"', "check_for_update_on_startup = false"],
        ["[model_providers.scripted]", 'name = "Scripted"', `base_url = "${url}/v1"`, 'wire_api = "responses"'],
        ["[analytics]", "enabled = false", "[feedback]", "enabled = false"],
        ["[features]", "plugins = false", "apps = false"],
      ];
      write(join(home, ".codex/config.toml"), `${lines.flat().join("\n")}\n`);
      return {};
    },
  },
};

/** Installs an agent, once, and gives what sets it up in a scratch HOME and returns its command there. */
export function install(name: string) {
  if (!Object.hasOwn(agents, name))
    throw new Error(`No agent "${name}". There are: ${Object.keys(agents).join(", ")}.`);
  const { pinned, command, configure } = agents[name];
  const folder = join(tmpdir(), "afterseq-agents", pinned.split("/").at(-1));
  if (!existsSync(join(folder, "installed"))) {
    execFileSync("npm", ["install", "--prefix", folder, "--no-audit", "--no-fund", pinned], { stdio: "inherit" });
    write(join(folder, "installed"), "");
  }
  const PATH = [
    join(folder, "node_modules/.bin"),
    dirname(process.env.AFTERSEQ_AGENT_NODE ?? process.execPath),
    "/usr/bin",
    "/bin",
  ].join(":");
  return (home: string, url: string) => {
    // Whatever else it might call goes to the model as to a proxy, which refuses.
    const offline = { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: "127.0.0.1,localhost", npm_config_offline: "true" };
    const env = { HOME: home, PATH, ...offline, ...configure(home, url) };
    return ["env", "-i", ...Object.entries(env).map(([key, value]) => `${key}=${value}`), ...command];
  };
}
