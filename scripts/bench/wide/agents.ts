import { scriptedCommand } from "../../../test/support/scripted-agent.ts";
import { chosen, type Rig } from "./rig.ts";

/** Prompts a session, and resolves with the first event of that type to follow. */
async function promptUntil(session, text: string, type: string) {
  const { promptId } = await session.send(text);
  return { promptId, ...(await next(session, type)) };
}

/** Follows a session from where its handle was opened. */
async function next(session, type: string) {
  for await (const { records } of session.read({ after: session.row.cursor, follow: true })) {
    const found = records.find(({ event }) => event.type === type);
    if (found) return found.event;
  }
}

/** Adds the scripted agent, with a new session, "bot", and "talk", which goes on from the long chat. */
export async function agents(rig: Rig) {
  const { time, command, restClient, tool, home } = rig;
  const owner = await home.connect();
  await command("agent add bot --", /Added bot/, { once: true, more: () => scriptedCommand });
  await command("agent ls", /bot/);
  const addSpare = () => home.ok(["agent", "add", "spare", "--", ...scriptedCommand]);
  await command("agent rm spare", /Removed spare/, { before: addSpare });
  const { generation } = await owner.create({ id: "bot", agent: "bot" });
  const send = restClient();
  const ok = async (route: string, body: object) => (await send(route, body)).ok;
  await command("send bot hello --wait", /echo: hello/);
  await time("REST: prompt", () => ok("/sessions/bot/prompts", { generation, text: "hello" }), true);
  await time("REST: cancel", () => ok("/sessions/bot/cancel", { generation }), true);
  await tool("run", { prompt: "hello" }, "reply");
  await tool("resume", { address: "bot", prompt: "hello" }, "reply");
  await tool("stop", { address: "bot" }, "status");
  if (chosen.test("command: fork long talk")) await longTalk(rig, owner);
}

async function longTalk({ time, command, indexed, restClient, tool }: Rig, owner) {
  await command("fork long talk --agent bot", /talk/, { once: true });
  await indexed();
  await command("send talk first --wait", /echo: first/, { once: true });
  await command("send talk hello --wait", /echo: hello/);
  await tool("resume", { address: "talk", prompt: "hello" }, "reply");

  const start = (text: string, type: string) => async () => promptUntil(await owner.session("talk"), text, type);
  const [permission, question] = ["ask", "question"].map((text) => start(text, "request.opened"));
  await command("answer talk allow --request", /Answered/, { before: permission, more: (open) => [open.requestId] });
  const inWords = { before: question, more: (open) => [open.requestId] };
  await command("answer talk --text staging --request", /Answered/, inWords);

  const send = restClient();
  const { generation } = await owner.session("talk");
  const answer =
    (given: object) =>
    async ({ requestId }) => {
      const session = await owner.session("talk");
      const { status } = await send("/sessions/talk/answers", { generation, requestId, ...given });
      return status === 200 && (await next(session, "prompt.completed")).reason;
    };
  await time("REST: allow in talk, to the turn's end", answer({ optionId: "allow" }), "end_turn", {
    before: permission,
  });
  await time("REST: reply in talk, to the turn's end", answer({ text: "staging" }), "end_turn", { before: question });

  await permission();
  await command("pending", /answer talk/);
  await command("cancel talk", /Cancelled/, { once: true });
}
