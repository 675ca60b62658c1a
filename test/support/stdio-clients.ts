import { PassThrough, Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { serveAcp, serveMcp } from "#server";
import { closing } from "./scratch.ts";

/** The SDK's client on `transport`. `call` gives a tool's structured result, checked against its schema, or throws. */
export async function mcpClient(transport) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  const { tools } = await client.listTools();
  const call = async (name: string, input = {}) => {
    const { isError, content, structuredContent } = await client.callTool({ name, arguments: input });
    if (!isError) return structuredContent;
    throw Object.assign(new Error(content[0].text), { code: content[0].text.split(":")[0] });
  };
  return { tools, call, close: () => client.close() };
}

/** An MCP client of `source`, in this process. */
export async function mcpOver(source) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  closing(await serveMcp({ source, input, output }));
  // Both ends frame messages alike, and only the server's transport takes streams.
  return closing(await mcpClient(new StdioServerTransport(output, input)));
}

/** An editor connected to `source`, in this process. `decide` answers its permission requests and questions. */
export async function editorOver(source, { decide = (_context) => new Promise(() => {}), ...options } = {}) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  closing(await serveAcp({ source, input, output, ...options }));
  const updates = [];
  const connection = closing(
    acp
      .client({ name: "test" })
      .onNotification("session/update", ({ params }) => void updates.push(params.update))
      .onRequest("session/request_permission", decide)
      .onRequest("elicitation/create", decide)
      .connect(acp.ndJsonStream(Writable.toWeb(input), Readable.toWeb(output))),
  );
  const { agent } = connection;
  await agent.request("initialize", { protocolVersion: 1, clientCapabilities: { elicitation: { form: {} } } });
  const place = { cwd: "/", mcpServers: [] };
  return {
    agent,
    updates,
    /** The messages drawn so far, with the user's after a `>`. */
    text: () =>
      updates
        .filter(({ content }) => content?.text)
        .map(({ sessionUpdate, content }) =>
          sessionUpdate === "user_message_chunk" ? `>${content.text}|` : content.text,
        )
        .join(""),
    start: async () => (await agent.request("session/new", place)).sessionId,
    load: (sessionId: string) => agent.request("session/load", { sessionId, ...place }),
    prompt: (sessionId: string, text: string) =>
      agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] }),
  };
}
