// Talks to a mesh with the official AG-UI client, which prints a warning for whatever it
// has to mend. Its arguments are the mesh's URL, a token, and which agent is behind the
// mesh: "agui" for agui-agent.js, or "a2a" for a2a-agent.js.
import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";
import { streams } from "./agui-streams.js";

const [url, token, behind] = process.argv.slice(2);
const newThread = () => new HttpAgent({ url: `${url}/v1/agui`, headers: { Authorization: `Bearer ${token}` } });

// Returns the run's new texts, calls and results, and then its one ending.
async function run(thread, parameters) {
  const endings = [];
  const { newMessages } = await thread.runAgent(parameters, {
    onRunFinishedEvent: ({ event }) => void endings.push(event.outcome?.type ?? "success"),
    onRunErrorEvent: ({ event }) => void endings.push(`error: ${event.message}`),
  });
  const seen = newMessages.flatMap(({ content, toolCalls = [] }) => [content, ...toolCalls.map((call) => call.function.name + call.function.arguments)]);
  return [...seen.filter(Boolean), ...endings].join("|");
}

function say(thread, content) {
  thread.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return run(thread);
}

const answer = (thread, response) => run(thread, { resume: thread.pendingInterrupts.map(({ id }) => ({ interruptId: id, ...response })) });

const thread = newThread();
const finding = "The alert **disk** is a lock.|success";
const asked = 'restart{"host":"db-7"}|interrupt';
assert.equal(await say(thread, "Alert key: disk"), finding);
if (behind === "agui") assert.equal(await say(thread, "LOOK"), `logs{"host":"db-7"}|a lock\u2028\u0085|${finding}`);

const before = structuredClone(thread.messages);
assert.deepEqual([await run(thread), thread.messages], ["success", before]);

assert.equal(await say(thread, "RESTART"), asked);
assert.match(await answer(thread, { status: "resolved", payload: { approved: true } }), /^[^|]+\|Restarted\.\|success$/);
for (const refusal of [{ status: "resolved", payload: { approved: false } }, { status: "cancelled" }]) {
  assert.equal(await say(thread, "RESTART"), asked);
  assert.match(await answer(thread, refusal), /^This call was not approved[^|]+\|Left alone\.\|success$/);
}

assert.equal(await say(thread, "FAIL"), "error: out of tokens");
assert.equal(await say(newThread(), "Alert key: disk"), finding);

for (const [name, [, seen]] of behind === "agui" ? Object.entries(streams) : []) {
  assert.deepEqual([name, await say(newThread(), `STREAM ${name}`)], [name, seen]);
}
console.log("all passed");
