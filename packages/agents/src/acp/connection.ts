import type { AnyMessage, ClientConnection } from "@agentclientprotocol/sdk";
import { agentLimits, isObject, messageOf, truncate } from "#core";
import type { Update } from "../runner/agent.ts";
import type { AgentProcess, Message } from "./process.ts";

export interface Handlers {
  /** Nothing more is read until this resolves. */
  update(update: Update): Promise<void> | undefined;
  /** Gives the response, or undefined for a request that we do not serve. */
  request(method: string, params: unknown, withdrawn: AbortSignal): Promise<unknown>;
}

const authRequired = -32000;

function isUpdate(value: unknown): value is Update {
  return isObject(value) && typeof value.sessionUpdate === "string";
}

function isForSdk(message: Message): message is Message & AnyMessage {
  return "id" in message || message.method === "$/cancel_request";
}

/** Speaks ACP to a process through the SDK. Updates go around it, since it strips what it does not know. */
export async function connect(agent: AgentProcess, handlers: Handlers): Promise<ClientConnection> {
  // Loaded late, so that a daemon that runs no agent does not pay for it.
  const { client, RequestError } = await import("@agentclientprotocol/sdk");
  /** The agent's requests whose responses it has not read yet. */
  let owed = 0;
  async function* incoming(): AsyncGenerator<AnyMessage, never> {
    for await (const messages of agent.messages()) {
      for (const message of messages) {
        const { method, params } = message;
        if (method === "session/update" && isObject(params) && isUpdate(params.update)) {
          await handlers.update(params.update);
        } else if (isForSdk(message)) {
          if (method !== undefined && "id" in message && ++owed > agentLimits.waitingRequests) {
            throw new Error(`has more than ${agentLimits.waitingRequests} requests waiting`);
          }
          yield message;
        }
      }
    }
    throw new Error("closed its output");
  }
  const messages = incoming();
  return client({ name: "afterseq" })
    .onRequest("*", async ({ method, params, signal }) => {
      const response = await handlers.request(method, params, signal);
      if (response === undefined) throw RequestError.methodNotFound(method);
      return response;
    })
    .connect({
      // With nothing read ahead, an update is handled only after the SDK has acted on the message before it.
      readable: new ReadableStream(
        { pull: async (queue) => queue.enqueue((await messages.next()).value) },
        { highWaterMark: 0 },
      ),
      writable: new WritableStream({
        async write(message) {
          await agent.send(message);
          if (!("method" in message)) owed -= 1;
        },
      }),
    });
}

/** Why a request to the agent failed, to follow "The agent". */
export function failureOf(error: unknown): string {
  if (!(error instanceof Error && "code" in error && typeof error.code === "number")) return messageOf(error);
  const data = "data" in error && error.data !== undefined ? ` ${JSON.stringify(error.data)}` : "";
  const said = truncate(error.message + (data === " {}" ? "" : data), 2000);
  const signIn = error.code === authRequired && /auth|log.?in|sign.?in|credential|key/i.test(said);
  return signIn ? `is not signed in (${said}). Sign in to it on its host, then send again` : `failed: ${said}`;
}
