// Talks to a mesh that has a2a-agent.js behind it, with the official A2A client.
// Its arguments are the mesh's URL, a token, and the version (1.0 or 0.3).
import assert from "node:assert/strict";

const [url, token, version] = process.argv.slice(2);
const legacy = version === "0.3";
const name = legacy ? "a2a-sdk-0.3" : "@a2a-js/sdk";
const sdk = await import(name);
const { ClientFactory } = await import(`${name}/client`);

const client = await new ClientFactory().createFromUrl(url);
const auth = { serviceParameters: { Authorization: `Bearer ${token}` } };

function say(text, more = {}) {
  const message = { kind: "message", messageId: crypto.randomUUID(), role: legacy ? "user" : "ROLE_USER", parts: [{ kind: "text", text }], ...more };
  return legacy ? { message } : sdk.SendMessageRequest.fromJSON({ message });
}
const stateOf = ({ status }) => (legacy ? status.state : sdk.taskStateToJSON(status.state).slice("TASK_STATE_".length).toLowerCase().replace("_", "-"));
const textOf = (holder) => holder?.parts.map((part) => part.text ?? part.content.value).join("") ?? "";
const unwrap = (event) => (legacy ? event : event.payload.value);

// Reads a stream to its end, and calls onText with the task when its first text comes.
async function read(stream, onText) {
  let task, last;
  let text = "";
  for await (const event of stream) {
    last = unwrap(event);
    task ??= last;
    if (!last.artifact) continue;
    if (text === "") await onText?.(task);
    text = (last.append ? text : "") + textOf(last.artifact);
  }
  return [stateOf(last), text];
}

const request = say("Alert key: disk");
const done = await client.sendMessage(request, auth);
assert.deepEqual([stateOf(done), textOf(done.artifacts[0])], ["completed", "The alert **disk** is a lock."]);
assert.equal((await client.sendMessage(request, auth)).id, done.id);
assert.equal(textOf((await client.getTask({ id: done.id }, auth)).history[0]), "Alert key: disk");
await assert.rejects(client.getTask({ id: "none" }, auth), /not found/i);
await assert.rejects(client.getTask({ id: done.id }));

assert.deepEqual(await read(client.sendMessageStream(say("Alert key: cpu"), auth)), ["completed", "The alert **cpu** is a lock."]);

const asked = await client.sendMessage(say("ASK"), auth);
assert.deepEqual([stateOf(asked), textOf(asked.status.message)], ["input-required", "Which alert?"]);
const answered = await client.sendMessage(say("memory", { taskId: asked.id, contextId: asked.contextId }), auth);
assert.deepEqual([answered.id, textOf(answered.artifacts[0])], [asked.id, "The alert **memory** is a lock."]);

// The text comes while the agent is still at work, also to a later subscriber.
const canceled = await read(client.sendMessageStream(say("HOLD"), auth), async ({ id }) => {
  const cancel = async () => assert.equal(stateOf(await client.cancelTask({ id }, auth)), "canceled");
  assert.deepEqual(await read(client.resubscribeTask({ id }, auth), cancel), ["canceled", "The alert **"]);
});
assert.deepEqual(canceled, ["canceled", "The alert **"]);

if (!legacy) assert.equal((await client.listTasks(sdk.ListTasksRequest.fromJSON({}), auth)).totalSize, 4);
console.log("all passed");
