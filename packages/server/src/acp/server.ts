import { realpath } from "node:fs/promises";
import { type Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { AfterseqError, type Host, version } from "#core";
import { readChat } from "../chat.ts";
import { newChat } from "../new-chat.ts";
import { activeRows } from "../row-pages.ts";
import type { AcpOptions, Stdio, StdioServer } from "../stdio.ts";
import { OpenChat } from "./open-chat.ts";

const sessionsPerPage = 100;
const rpcCodes = { invalid: -32602, not_found: -32002, other: -32603 };

/** Gives the editor our message, which the SDK would hide behind "Internal error". */
function explained<Context, Result>(
  handle: (context: Context) => Promise<Result>,
): (context: Context) => Promise<Result> {
  return (context) =>
    handle(context).catch((thrown) => {
      const { code, message } = AfterseqError.from(thrown);
      throw new acp.RequestError(rpcCodes[code === "invalid" || code === "not_found" ? code : "other"], message, {
        code,
      });
    });
}

async function list(host: Host, { cwd, cursor }: acp.ListSessionsRequest): Promise<acp.ListSessionsResponse> {
  // Agents run in the real folder, and an editor may know it by a link.
  const folders = cwd ? [cwd, await realpath(cwd).catch(() => cwd)] : undefined;
  const paging = { limit: sessionsPerPage, cursor: cursor ?? undefined };
  const { items, nextCursor } = await activeRows(host, paging, folders);
  const sessions = items.map((row) => ({
    sessionId: row.address,
    cwd: cwd ?? row.cwd ?? "/",
    title: row.title,
    updatedAt: new Date(row.updatedAt).toISOString(),
    _meta: { afterseq: { status: row.status, freshness: row.freshness, canPrompt: row.canPrompt } },
  }));
  return { sessions, nextCursor };
}

/** `Readable.toWeb` gives Node's own type of stream, which the SDK's types do not take. */
function webStreamOf(input: Readable): ReadableStream<Uint8Array> {
  const chunks = input[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(stream) {
      const { done, value } = await chunks.next();
      if (done) stream.close();
      else stream.enqueue(value);
    },
    cancel: () => void input.destroy(),
  });
}

/** A session's ACP id is its address. */
export function acpServer(host: Host, { input, output }: Stdio, { peer, agent, wake }: AcpOptions): StdioServer {
  const chats = new Map<string, OpenChat>();
  let capabilities: acp.ClientCapabilities | undefined;
  const open = async (client: acp.AgentContext, address: string, replay: boolean): Promise<OpenChat> => {
    const read = await readChat(host.source, address, { lastTurns: replay ? undefined : 1 });
    const chat = new OpenChat(host, read, { client, capabilities });
    chats.get(address)?.close();
    chats.set(address, chat);
    if (replay) await chat.replay(read);
    // After the reply, because an editor takes nothing new for a session that it has not yet been given.
    setImmediate(() => void chat.follow());
    if (connection.signal.aborted) chat.close();
    return chat;
  };
  const { session } = acp.methods.agent;
  const connection: acp.AgentConnection = acp
    .agent({ name: "afterseq" })
    .onRequest(acp.methods.agent.initialize, ({ params }) => {
      capabilities = params.clientCapabilities;
      return {
        protocolVersion: acp.PROTOCOL_VERSION,
        agentInfo: { name: "afterseq", version },
        agentCapabilities: {
          loadSession: true,
          promptCapabilities: { image: true, embeddedContext: true },
          sessionCapabilities: { list: {}, resume: {}, close: {} },
        },
      };
    })
    .onRequest(
      session.list,
      explained(({ params }) => list(host, params)),
    )
    .onRequest(
      session.new,
      explained(async ({ client, params }) => {
        // The editor's folder is on this machine. On a peer, the agent's own root stands in.
        const { address } = await newChat(host, { peer, agent, cwd: peer === undefined ? params.cwd : undefined });
        await open(client, address, false);
        return { sessionId: address };
      }),
    )
    .onRequest(
      session.load,
      explained(({ client, params }) => open(client, params.sessionId, true).then(() => ({}))),
    )
    .onRequest(
      session.resume,
      explained(({ client, params }) => open(client, params.sessionId, false).then(() => ({}))),
    )
    .onRequest(
      session.prompt,
      explained(async ({ params: { sessionId, prompt } }) => {
        const chat = chats.get(sessionId);
        if (!chat) throw new AfterseqError("not_found", `Session "${sessionId}" is not open. Load it first.`);
        return { stopReason: await chat.prompt(prompt, wake) };
      }),
    )
    .onNotification(session.cancel, ({ params }) => chats.get(params.sessionId)?.cancel())
    .onRequest(session.close, async ({ params: { sessionId } }) => {
      const chat = chats.get(sessionId);
      chats.delete(sessionId);
      await chat?.cancel();
      chat?.close();
      return {};
    })
    .connect(acp.ndJsonStream(Writable.toWeb(output), webStreamOf(input)));
  const closed = connection.closed.then(() => {
    for (const chat of chats.values()) chat.close();
  });
  return {
    closed,
    close() {
      connection.close();
      return closed;
    },
  };
}
