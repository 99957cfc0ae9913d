// usage: node tasks.js URL
// Runs tasks of 2025-11-25 on the server of TestTypeScriptClientRunsTasks.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema, CreateTaskResultSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

async function connect() {
  const client = new Client({ name: "typescript", version: "1.0.0" }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ada" } }));
  await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
  return client;
}

const first = await connect();
const { tools } = await first.listTools();
assert.deepEqual(
  tools.map((tool) => [tool.name, tool.execution.taskSupport]),
  [["fail", "optional"], ["hang", "optional"], ["meet", "required"]],
);

// The SDK's own loop, through a request for input.
const messages = await Array.fromAsync(first.experimental.tasks.callToolStream({ name: "meet", arguments: {} }));
assert.equal(messages[0].type, "taskCreated");
assert.ok(messages.some((message) => message.task?.status === "input_required"));
assert.deepEqual(messages.at(-1).result?.structuredContent, { hello: "Ada" }, JSON.stringify(messages));

// Tasks that one session begins and another takes up.
const begin = async (name) =>
  (await first.request({ method: "tools/call", params: { name, arguments: {} } }, CreateTaskResultSchema, { task: { ttl: 60000 } })).task;
const [failing, hanging] = [await begin("fail"), await begin("hang")];
assert.equal(hanging.ttl, 60000);
await first.close();

const second = await connect();
const { tasks } = second.experimental;
const failure = await tasks.getTaskResult(failing.taskId, CallToolResultSchema);
assert.deepEqual([failure.isError, failure.content[0].text], [true, "out of paper"]);
assert.equal((await tasks.getTask(hanging.taskId)).status, "working");
assert.equal((await tasks.cancelTask(hanging.taskId)).status, "cancelled");
await assert.rejects(tasks.cancelTask(hanging.taskId), { code: -32602 });
assert.deepEqual((await tasks.listTasks()).tasks.map((task) => task.status).sort(), ["cancelled", "completed", "failed"]);
await second.close();
