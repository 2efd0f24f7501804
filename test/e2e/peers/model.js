// A model on aimock. Its argument is the address to listen at. It reads the environment
// of an MCP server, then asks for a slow tool, and then reports what that said.
import { LLMock } from "@copilotkit/aimock";

const [host, port] = process.argv[2].split(":");
const mock = new LLMock({ host, port: Number(port) });

mock.on({ predicate: () => true }, ({ messages }) => {
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  const seconds = messages[1].content.includes("HOLD") ? 60 : 0;
  return [
    { toolCalls: [{ name: "everything__get-env", arguments: "{}" }] },
    { content: "May I?", toolCalls: [{ name: "everything__trigger-long-running-operation", arguments: JSON.stringify({ duration: seconds, steps: 1 }) }] },
    { content: `Verdict: ${results[1]}` },
  ][results.length];
});

await mock.start();
console.log("listening");
