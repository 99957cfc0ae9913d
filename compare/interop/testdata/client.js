// usage: node client.js JOB
// Uses all of the server that doc.go describes. TestTypeScriptClient writes JOB.
import assert from "node:assert/strict";

const job = JSON.parse(process.argv[2]);
const info = { name: "typescript", version: "1.0.0" };
const capabilities = { elicitation: {} };
const answerAda = () => ({ action: "accept", content: { name: "Ada" } });

const versions = {
  async v1() {
    const load = (file) => import(`@modelcontextprotocol/sdk/${file}.js`);
    const sdk = Object.assign(
      {},
      ...(await Promise.all(["types", "client/index", "client/stdio", "client/sse", "client/streamableHttp"].map(load))),
    );
    const client = new sdk.Client(info, { capabilities });
    client.setRequestHandler(sdk.ElicitRequestSchema, answerAda);
    return { sdk, client, call: (params, options) => client.callTool(params, undefined, options) };
  },
  async v2() {
    const sdk = { ...(await import("@modelcontextprotocol/client")), ...(await import("@modelcontextprotocol/client/stdio")) };
    const client = new sdk.Client(info, { capabilities, versionNegotiation: { mode: job.modern ? "auto" : "legacy" } });
    client.setRequestHandler("elicitation/create", answerAda);
    return { sdk, client, call: (params, options) => client.callTool(params, options) };
  },
};
const { sdk, client, call } = await versions[job.major]();

const transports = {
  stdio: () => new sdk.StdioClientTransport({ command: job.command[0], args: job.command.slice(1) }),
  http: () => new sdk.StreamableHTTPClientTransport(new URL(job.url)),
  sse: () => new sdk.SSEClientTransport(new URL(job.url)),
};
await client.connect(transports[job.transport]());
if (job.major === "v2") assert.equal(client.getNegotiatedProtocolVersion(), job.want);

// The SDK reports here what it cannot place, such as a response to a cancelled call.
const complaints = [];
client.onerror = (error) => complaints.push(error.message);

const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name), ["add", "ask", "await_cancel", "fail", "wait"]);

const sum = await call({ name: "add", arguments: { a: 2, b: 3 } });
assert.deepEqual(sum.structuredContent, { sum: 5 });

const failure = await call({ name: "fail" });
assert.equal(failure.isError, true);
assert.equal(failure.content[0].text, "out of rope");

const note = await client.readResource({ uri: "test://note" });
assert.equal(note.contents[0].text, job.note);

const greeting = await client.getPrompt({ name: "greet", arguments: { name: "Grace" } });
assert.equal(greeting.messages[0].content.text, "Hello, Grace");

if (job.elicit) {
  assert.equal((await call({ name: "ask" })).content[0].text, "Hello, Ada");
}

if (job.cancel) {
  const wait = new AbortController();
  const onprogress = () => wait.abort(new Error("seen enough"));
  await assert.rejects(call({ name: "wait" }, { signal: wait.signal, onprogress }), /seen enough/);
  assert.equal((await call({ name: "await_cancel" })).content[0].text, "cancelled");
}

assert.deepEqual(complaints, []);
await client.close();
