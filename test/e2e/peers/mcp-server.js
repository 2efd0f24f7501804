// The reference MCP server on stdio. It adds all that it is sent to the file that is its argument.
import { appendFileSync } from "node:fs";

const [record] = process.argv.splice(2);
const emit = process.stdin.emit.bind(process.stdin);
process.stdin.emit = (event, data) => {
  if (event === "data") appendFileSync(record, data);
  if (event === "end") process.exit();
  return emit(event, data);
};
await import("@modelcontextprotocol/server-everything/dist/index.js");
