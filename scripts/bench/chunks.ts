import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Dice } from "../../test/simulator/world.ts";

const root = join(import.meta.dirname, "../..");
/** Real prose and code, so that compression finds what it would in a chat, and no more. */
const text = [
  "node_modules/commander/Readme.md",
  "node_modules/ws/README.md",
  "node_modules/msgpackr/README.md",
  "node_modules/msgpackr/pack.js",
]
  .map((file) => readFileSync(join(root, file), "utf8"))
  .join("\n");
const words = text.match(/\s*\S+/g);

/** Events as an ACP agent streams them: 96% are chunks of one to eight words, and the rest are tool calls. */
export function chunks(count: number, seed: number) {
  const dice = new Dice(seed);
  const say = (length) => {
    const from = dice.int(0, words.length - length);
    return words.slice(from, from + length).join("");
  };
  const tool = () => `call_${dice.int(0, 2 ** 31).toString(36)}`;
  const update = () => {
    if (dice.chance(0.96)) {
      const sessionUpdate = dice.chance(0.85) ? "agent_message_chunk" : "agent_thought_chunk";
      return { sessionUpdate, content: { type: "text", text: say(dice.int(1, 8)) } };
    }
    if (dice.chance(0.5))
      return {
        sessionUpdate: "tool_call",
        toolCallId: tool(),
        title: say(5),
        kind: "execute",
        rawInput: { command: say(8) },
      };
    const content = [{ type: "content", content: { type: "text", text: say(dice.int(10, 150)) } }];
    return { sessionUpdate: "tool_call_update", toolCallId: tool(), status: "completed", content };
  };
  return Array.from({ length: count }, () => ({ type: "agent.update", update: update() }));
}
