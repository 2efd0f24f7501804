// An agent on the official AG-UI encoder, which refuses a request that the official
// schema does. Its argument is the address to listen at. A message that says "RESTART"
// asks for approval, "LOOK" calls a tool, "FAIL" fails, and "STREAM name" gets one of
// the odd streams.
import { RunAgentInputSchema } from "@ag-ui/core/schemas";
import { EventEncoder } from "@ag-ui/encoder";
import express from "express";
import { streams } from "./agui-streams.js";

const [host, port] = process.argv[2].split(":");

function* say(delta) {
  const messageId = crypto.randomUUID();
  yield { type: "TEXT_MESSAGE_START", messageId, role: "assistant" };
  yield { type: "TEXT_MESSAGE_CONTENT", messageId, delta };
  yield { type: "TEXT_MESSAGE_END", messageId };
}

function* call(toolCallId, toolCallName) {
  yield { type: "TOOL_CALL_START", toolCallId, toolCallName };
  yield { type: "TOOL_CALL_ARGS", toolCallId, delta: '{"host":"db-7"}' };
  yield { type: "TOOL_CALL_END", toolCallId };
}

const result = (toolCallId, content) => ({ type: "TOOL_CALL_RESULT", messageId: crypto.randomUUID(), toolCallId, content });

function* run({ threadId, runId, resume }, text) {
  yield { type: "RUN_STARTED", threadId, runId };
  const id = crypto.randomUUID();
  let outcome;
  if (resume?.[0].payload.approved) {
    console.log("restarted");
    yield result(resume[0].interruptId, "ok");
    yield* say("Restarted.");
  } else if (resume) {
    yield* say("Left alone.");
  } else if (text.includes("RESTART")) {
    yield* call(id, "restart");
    outcome = { type: "interrupt", interrupts: [{ id, reason: "tool_call", toolCallId: id }] };
  } else if (text.includes("FAIL")) {
    return yield { type: "RUN_ERROR", message: "out of tokens" };
  } else {
    if (text.includes("LOOK")) yield* [...call(id, "logs"), result(id, "a lock\u2028\u0085")];
    yield* say("The alert **disk** is a lock.");
  }
  yield { type: "RUN_FINISHED", threadId, runId, outcome };
}

express()
  .use(express.json())
  .post("/", (request, response) => {
    const input = RunAgentInputSchema.parse(request.body);
    const text = input.messages.findLast(({ role }) => role === "user").content;
    response.type("text/event-stream");
    if (text.startsWith("STREAM ")) return response.end(streams[text.slice("STREAM ".length)][0]);
    for (const event of run(input, text)) response.write(new EventEncoder().encodeSSE(event));
    response.end();
  })
  .listen(Number(port), host, () => console.log("listening"));
