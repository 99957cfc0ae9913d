// usage: node server-v2.js stdio|http NOTE
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { acceptedContent, createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { addFeatures, greet, question, text } from "./features.js";

const [kind, note] = process.argv.slice(2);

function newServer() {
  const server = addFeatures(new McpServer({ name: "typescript", version: "2.0.0" }), {
    note,
    requestOf: (context) => context.mcpReq,
    ask(context) {
      const answer = acceptedContent(context.mcpReq.inputResponses, "who");
      if (answer) return text(`Hello, ${answer.name}`);
      return inputRequired({ inputRequests: { who: inputRequired.elicit(question) } });
    },
  });
  server.registerPrompt("greet", { argsSchema: z.object({ name: z.string() }) }, greet);
  return server;
}

if (kind === "stdio") {
  serveStdio(newServer);
} else {
  createServer(toNodeHandler(createMcpHandler(newServer))).listen(0, "127.0.0.1");
}
