import type { AgentContext, ClientCapabilities } from "@agentclientprotocol/sdk";
import * as v from "valibot";
import type { RequestItem } from "#core";

type Question = Pick<RequestItem, "requestId" | "title" | "options" | "detail">;
type Answer = { optionId: string } | { text: string };

const WithToolCall = v.object({ toolCall: v.looseObject({ toolCallId: v.string() }) });
const Selected = v.object({ outcome: v.object({ outcome: v.literal("selected"), optionId: v.string() }) });
const Accepted = v.object({ action: v.literal("accept"), content: v.object({ answer: v.string() }) });
const optionKinds = new Set(["allow_once", "allow_always", "reject_once", "reject_always"]);

export function canAsk({ options }: Question, capabilities: ClientCapabilities | undefined): boolean {
  return options.length > 0 || Boolean(capabilities?.elicitation?.form);
}

/** Puts a request to the editor's user. Undefined if they gave no answer, which leaves it open for anyone else. */
export async function ask(
  client: AgentContext,
  sessionId: string,
  { requestId, title, options, detail }: Question,
  cancellationSignal: AbortSignal,
): Promise<Answer | undefined> {
  const send = (method: string, params: object): Promise<unknown> =>
    client.request(method, { sessionId, ...params }, { cancellationSignal });
  if (options.length === 0) {
    const requestedSchema = { type: "object", properties: { answer: { type: "string" } }, required: ["answer"] };
    const reply = await send("elicitation/create", { mode: "form", message: title, requestedSchema });
    return v.is(Accepted, reply) ? { text: reply.content.answer } : undefined;
  }
  const reply = await send("session/request_permission", {
    toolCall: { title, ...(v.is(WithToolCall, detail) ? detail.toolCall : { toolCallId: requestId }) },
    // ACP knows four kinds. Any other is shown as one that an editor never picks by itself to approve.
    options: options.map((option) => (optionKinds.has(option.kind) ? option : { ...option, kind: "reject_once" })),
  });
  return v.is(Selected, reply) ? { optionId: reply.outcome.optionId } : undefined;
}
