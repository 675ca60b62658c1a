import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { bin } from "../../../test/support/cli.ts";
import { length } from "./counting.ts";
import { chosen, type Rig } from "./rig.ts";

/** An editor on `afterseq acp`, which allows whatever it is asked. */
function openEditor({ env }: Rig["home"]) {
  const child = spawn(process.execPath, [bin, "acp"], { env, stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  let drawn = [];
  const { agent } = acp
    .client({ name: "bench" })
    .onNotification("session/update", ({ params }) => void drawn.push(params.update.content?.text))
    .onRequest("session/request_permission", () => ({ outcome: { outcome: "selected", optionId: "allow" } }))
    .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  return {
    agent,
    /** Says whether the editor is given `text` to draw before the request is answered. */
    async draws(text: RegExp, method: string, params: object) {
      drawn = [];
      await agent.request(method, params);
      return text.test(drawn.join(""));
    },
    close: () => child.stdin.end() && ended,
  };
}

/** Needs the agent and the sessions that `agents` adds. */
export async function editor({ time, closing, home, lastStep }: Rig) {
  const { agent, draws, close } = closing(openEditor(home));
  const initialize = async () => (await agent.request("initialize", { protocolVersion: 1 })).agentInfo.name;
  await time("ACP: start and initialize", initialize, "afterseq", { once: true });
  const place = { cwd: home.root, mcpServers: [] };
  const list = (params: object) => () => length(agent.request("session/list", params), "sessions");
  await time("ACP: session/list", list({}), 100);
  await time("ACP: session/list of a folder", list({ cwd: home.root }), 100);
  await time("ACP: session/new", async () => typeof (await agent.request("session/new", place)).sessionId, "string");
  const long = { sessionId: "long", ...place };
  await time("ACP: session/load long", () => draws(lastStep, "session/load", long), true);
  await time("ACP: session/resume long", () => agent.request("session/resume", long), {});
  for (const sessionId of chosen.test("command: fork long talk") ? ["bot", "talk"] : ["bot"]) {
    await agent.request("session/resume", { sessionId, ...place });
    const prompt = (text: string, reply: RegExp) => () =>
      draws(reply, "session/prompt", { sessionId, prompt: [{ type: "text", text }] });
    await time(`ACP: prompt ${sessionId}`, prompt("hello", /echo: hello/), true);
    await time(`ACP: prompt ${sessionId}, and allow`, prompt("ask", /answer: allow/), true);
  }
  await close();
}
