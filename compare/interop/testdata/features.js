// The server that doc.go describes, for both major versions of the SDK.
import { z } from "zod";

export const question = {
  message: "Who is there?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
};

export const text = (text) => ({ content: [{ type: "text", text }] });

// Outlives the servers, since version 2 builds one for each HTTP request.
const cancelled = Promise.withResolvers();

// requestOf finds a request's signal, _meta and notify in a handler's context.
export function addFeatures(server, { note, ask, requestOf }) {
  server.registerTool(
    "add",
    { inputSchema: z.object({ a: z.int(), b: z.int() }), outputSchema: z.object({ sum: z.int() }) },
    ({ a, b }) => ({ ...text(JSON.stringify({ sum: a + b })), structuredContent: { sum: a + b } }),
  );
  server.registerTool("fail", {}, () => {
    throw new Error("out of rope");
  });
  server.registerTool("ask", {}, ask);
  server.registerTool("wait", {}, async (context) => {
    const { signal, _meta, notify } = requestOf(context);
    signal.addEventListener("abort", cancelled.resolve);
    await notify({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress: 1 } });
    await cancelled.promise;
    return text("too late");
  });
  server.registerTool("await_cancel", {}, async () => {
    await cancelled.promise;
    return text("cancelled");
  });
  server.registerResource("note", "test://note", {}, (uri) => ({ contents: [{ uri: uri.href, text: note }] }));
  return server;
}

export const greet = ({ name }) => ({ messages: [{ role: "user", content: { type: "text", text: `Hello, ${name}` } }] });
