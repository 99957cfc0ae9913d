// usage: node server-v1.js stdio|http|sse NOTE
// Serves one session.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { addFeatures, greet, question, text } from "./features.js";

const [kind, note] = process.argv.slice(2);

const server = addFeatures(new McpServer({ name: "typescript", version: "1.0.0" }), {
  note,
  requestOf: ({ signal, _meta, sendNotification }) => ({ signal, _meta, notify: sendNotification }),
  async ask({ requestId }) {
    const answer = await server.server.elicitInput(question, { relatedRequestId: requestId });
    return text(`Hello, ${answer.content.name}`);
  },
});
server.registerPrompt("greet", { argsSchema: { name: z.string() } }, greet);

if (kind === "stdio") {
  await server.connect(new StdioServerTransport());
} else if (kind === "http") {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await server.connect(transport);
  createServer((req, res) => transport.handleRequest(req, res)).listen(0, "127.0.0.1");
} else {
  let transport;
  createServer((req, res) => {
    if (req.method === "POST") return transport.handlePostMessage(req, res);
    transport = new SSEServerTransport("/messages", res);
    return server.connect(transport);
  }).listen(0, "127.0.0.1");
}
