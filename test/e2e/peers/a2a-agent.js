// An agent on the official A2A SDK, listening at the address in its first
// argument. It prints a line for each message. A task whose message says "HOLD"
// keeps working until someone posts to /release.
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const [host, port] = process.argv[2].split(":");

let release;
const released = new Promise((resolve) => (release = resolve));

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const text = userMessage.parts[0].content.value;
    console.log(`message ${userMessage.messageId}`);
    const task = Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } });
    bus.publish(AgentEvent.task({ ...task, history: [userMessage] }));
    if (text.includes("HOLD")) await released;

    const chunks = ["The alert **", text.match(/Alert key: (.*)/)?.[1] ?? "unknown", "** is a lock."];
    chunks.forEach((chunk, i) => {
      const artifact = { artifactId: "finding", parts: [{ text: chunk }] };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append: i > 0 })));
    });
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state: "TASK_STATE_COMPLETED" } })));
    bus.finished();
  },
  async cancelTask() {},
};

const card = AgentCard.fromJSON({
  name: "sleuth",
  description: "Finds locks.",
  version: "1.0.0",
  capabilities: {},
  supportedInterfaces: [{ url: `http://${host}:${port}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  defaultInputModes: ["text/plain", "application/json"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "locks", name: "locks", description: "Finds locks.", tags: ["test"] }],
});
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);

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
