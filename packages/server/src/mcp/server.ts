import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ErrorCode, ListToolsRequestSchema, McpError } from "@modelcontextprotocol/sdk/types.js";
import { AfterseqError, type Host, limits, version } from "#core";
import type { Stdio, StdioServer } from "../stdio.ts";
import { tools } from "./tools.ts";

/** The SDK's plain Server, because its McpServer takes only zod schemas. */
export async function mcpServer(host: Host, { input, output }: Stdio): Promise<StdioServer> {
  const server = new Server({ name: "afterseq", version }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools: tools.map(({ listing }) => listing) }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal }) => {
    const tool = tools.find(({ listing }) => listing.name === params.name);
    if (!tool) throw new McpError(ErrorCode.InvalidParams, `There is no tool "${params.name}".`);
    try {
      const result = await tool.run(host, params.arguments ?? {}, signal);
      return { structuredContent: result, content: [{ type: "text", text: JSON.stringify(result) }] };
    } catch (thrown) {
      const { code, message } = AfterseqError.from(thrown);
      return { isError: true, content: [{ type: "text", text: `${code}: ${message}` }] };
    }
  });
  const closed = new Promise<void>((resolve) => {
    server.onclose = resolve;
  });
  await server.connect(new StdioServerTransport(input, output, { maxBufferSize: limits.appendBytes }));
  // The transport does not notice that its client has gone.
  input.once("end", () => void server.close());
  return { closed, close: () => server.close() };
}
