import { textOf } from "#core";

export const permissionOptions = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "reject", name: "Reject", kind: "reject_once" },
];

/**
 * An agent for `runAgents` that does what the prompt says, one step after each semicolon:
 * `ask [TITLE]` wants a permission and `question [TITLE]` an answer, and each says what it got; `chunks N` streams;
 * `hang` waits to be cancelled; `fail` throws; `usage` reports tokens. Anything else is said back as `echo: TEXT`.
 */
export async function scriptedCallback(turn) {
  for (const step of textOf(turn.content).split(/;\s*/)) {
    const [, verb, rest] = /^(\S*) ?(.*)$/s.exec(step);
    if (turn.signal.aborted) return;
    if (verb === "ask" || verb === "question") {
      const answer = await turn.ask({ title: rest || "Run it?", options: verb === "ask" ? permissionOptions : [] });
      await turn.say(`answer: ${answer?.optionId ?? answer?.text ?? "none"}`);
    } else if (verb === "chunks") {
      for (let i = 1; i <= Number(rest); i++) await turn.say(`${i} `);
    } else if (verb === "hang") {
      await new Promise((resolve) => turn.signal.addEventListener("abort", resolve));
    } else if (verb === "fail") {
      throw new Error("The agent failed.");
    } else if (verb === "usage") {
      const tokens = { input: 100, output: 20, cacheRead: 0, cacheWrite: 0 };
      await turn.write({ type: "usage.reported", usageId: `${turn.row.generation}/${turn.promptId}`, tokens });
    } else {
      await turn.say(`echo: ${step}`);
    }
  }
}
