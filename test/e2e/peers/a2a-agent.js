// An agent on the official A2A SDK. Its arguments are the address to listen at,
// the version (1.0 or 0.3), and "streaming" if its card is to offer that. It prints
// a line for each message. A task whose message says "HOLD" keeps working until
// someone posts to /release, one that says "ASK" asks a question, "FAIL" fails, and
// "RESTART" asks for approval as kagent does.
import express from "express";

const [address, version = "1.0", streaming] = process.argv.slice(2);
const [host, port] = address.split(":");
const legacy = version === "0.3";
const name = legacy ? "a2a-sdk-0.3" : "@a2a-js/sdk";
const sdk = await import(name);
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = await import(`${name}/server`);
const { UserBuilder, agentCardHandler, jsonRpcHandler } = await import(`${name}/server/express`);

let release;
const released = new Promise((resolve) => (release = resolve));

// Publishes a task's events in the version's own shapes.
function publisher(bus, taskId, contextId) {
  const status = (state, text, metadata) => ({
    state: legacy ? state : `TASK_STATE_${state.toUpperCase().replace("-", "_")}`,
    message: text === undefined ? undefined : { kind: "message", messageId: crypto.randomUUID(), role: legacy ? "agent" : "ROLE_AGENT", parts: [{ kind: "text", text }], metadata },
  });
  return {
    open(message) {
      const task = { kind: "task", id: taskId, contextId, status: status("working") };
      bus.publish(legacy ? { ...task, history: [message] } : AgentEvent.task({ ...sdk.Task.fromJSON(task), history: [message] }));
    },
    chunk(text, append) {
      const event = { kind: "artifact-update", taskId, contextId, append, artifact: { artifactId: "finding", parts: [{ kind: "text", text }] } };
      bus.publish(legacy ? event : AgentEvent.artifactUpdate(sdk.TaskArtifactUpdateEvent.fromJSON(event)));
    },
    end(state, text, metadata) {
      const event = { kind: "status-update", taskId, contextId, final: true, status: status(state, text, metadata) };
      bus.publish(legacy ? event : AgentEvent.statusUpdate(sdk.TaskStatusUpdateEvent.fromJSON(event)));
      bus.finished();
    },
  };
}

const hitl = "https://kagent.dev/extensions/hitl/v1";
const contexts = new Map();
const executor = {
  async execute({ taskId, contextId, userMessage, task }, bus) {
    const text = userMessage.parts[0].text ?? userMessage.parts[0].content.value;
    console.log(`message ${userMessage.messageId}`);
    contexts.set(taskId, contextId);
    const publish = publisher(bus, taskId, contextId);
    publish.open(userMessage);
    const approved = userMessage.metadata?.[hitl]?.approvals[0].approved;
    if (approved) console.log("restarted");
    if (approved !== undefined) return publish.end("completed", approved ? "Restarted." : "Left alone.");
    if (text.includes("RESTART")) {
      return publish.end("input-required", "", { [hitl]: { type: "tool_approval_request", tools: [{ id: "c", name: "restart", args: { host: "db-7" } }] } });
    }
    if (text.includes("FAIL")) return publish.end("failed", "out of tokens");
    if (text.includes("ASK")) return publish.end("input-required", "Which alert?");

    publish.chunk("The alert **", false);
    if (text.includes("HOLD")) await released;
    publish.chunk(task ? text : (text.match(/Alert key: (.*)/)?.[1] ?? "unknown"), true);
    publish.chunk("** is a lock.", true);
    publish.end("completed");
  },
  async cancelTask(taskId, bus) {
    console.log(`canceled ${taskId}`);
    publisher(bus, taskId, contexts.get(taskId)).end("canceled");
  },
};

const url = `http://${address}/rpc`;
const card = {
  name: "sleuth",
  description: "Finds locks.",
  version: "1.0.0",
  capabilities: { streaming: streaming === "streaming" },
  ...(legacy ? { url, protocolVersion: "0.3.0" } : { supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }] }),
  defaultInputModes: ["text/plain", "application/json"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "locks", name: "locks", description: "Finds locks.", tags: ["test"] }],
};
const requestHandler = new DefaultRequestHandler(legacy ? card : sdk.AgentCard.fromJSON(card), new InMemoryTaskStore(), executor);

express()
  .use((request, _response, next) => {
    console.log(`${request.method} ${request.path} traceparent=${request.headers.traceparent}`);
    next();
  })
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .post("/release", (_request, response) => {
    release();
    response.end();
  })
  .listen(Number(port), host, () => console.log("listening"));
