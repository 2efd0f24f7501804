// Streams that agents really send, right or wrong, each with what a client of the mesh
// is to see of it.
const frames = (...events) => events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("");
const started = { type: "RUN_STARTED", threadId: "theirs", runId: "theirs" };
const finished = { ...started, type: "RUN_FINISHED" };
const failed = { type: "RUN_ERROR", message: "boom" };
const run = (...events) => frames(started, ...events, finished);
const ending = (outcome, ...events) => frames(started, ...events, { ...finished, outcome });

const open = { type: "TEXT_MESSAGE_START", messageId: "m", role: "assistant" };
const text = (delta, messageId = "m") => ({ type: "TEXT_MESSAGE_CONTENT", messageId, delta });
const close = { type: "TEXT_MESSAGE_END", messageId: "m" };
const lock = [open, text("lock"), close];
const plain = run(...lock);
const call = [
  { type: "TOOL_CALL_START", toolCallId: "c", toolCallName: "logs" },
  { type: "TOOL_CALL_ARGS", toolCallId: "c", delta: '{"n":1}' },
  { type: "TOOL_CALL_END", toolCallId: "c" },
];
const called = 'logs{"n":1}';
const result = (content, more = { messageId: "r" }) => ({ type: "TOOL_CALL_RESULT", toolCallId: "c", content, ...more });
const custom = (name, value) => ({ type: "CUSTOM", name, value });
const deferred = (tool_args) => custom("deferred_tool_requests", { approvals: [{ tool_call_id: "c", tool_name: "logs", tool_args }] });
const interrupt = { type: "interrupt", interrupts: [{ id: "i", reason: "tool_call", toolCallId: "c" }] };
const chunk = (delta, messageId) => ({ type: "TEXT_MESSAGE_CHUNK", messageId, delta });
const named = (...events) => events.map(({ type, ...rest }) => `event: ${type}\ndata: ${JSON.stringify(rest)}\n\n`).join("");
const twoAccounts = "the agent gave two accounts of its call of logs, with another name or other arguments";
const noEvents = "error: the agent sent no AG-UI events; it must answer with an event stream";

export const streams = {
  plain: [plain, "lock|success"],
  "ids, retries and comments": [plain.replaceAll("data:", ": ping\nid: 1\nretry: 9\ndata:"), "lock|success"],
  "a name that contradicts the type": [plain.replaceAll("data:", "event: RUN_ERROR\ndata:"), "lock|success"],
  "types only as names": [named(started, text("lock"), finished), "lock|success"],
  CRLF: [plain.replaceAll("\n", "\r\n"), "lock|success"],
  CR: [plain.replaceAll("\n", "\r"), "lock|success"],
  "a byte order mark": ["\ufeff" + plain, "lock|success"],
  "no spaces": [plain.replaceAll("data: ", "data:"), "lock|success"],
  "several data lines": [plain.replaceAll(",", ",\ndata: "), "lock|success"],
  "lines with no prefix": [plain.replaceAll(",", ",\n"), 'error: the agent sent an event that is not JSON; each of its lines must start with "data:"'],
  "no last blank line": [plain.trimEnd(), "lock|success"],
  pings: [run("", "{}", ...lock) + frames("[DONE]"), "lock|success"],
  nothing: ["", noEvents],
  "plain JSON": ['{"reply": "lock"}', noEvents],
  cut: [frames(started, open, text("lo")) + 'data: {"type": "TEXT', "lo|error: the agent's stream ended before RUN_FINISHED"],
  "snake case": [plain.replaceAll("Id", "_id"), "lock|success"],
  "no start and no ids": [frames(text("lock"), { type: "RUN_FINISHED" }), "lock|success"],
  "an error first": [frames({ ...failed, code: null, runId: "theirs" }), "error: boom"],
  "an error in a message": [frames(started, open, text("lo"), failed), "lo|error: boom"],
  "a run after an error": [frames(started, failed, finished) + plain, "error: boom"],
  "events after the end": [plain + frames(failed, custom("late", 1)) + plain, "lock|success"],
  "all left open": [run({ type: "STEP_STARTED", stepName: "s" }, open, text("lock"), call[0], call[1]), `lock|${called}|success`],
  "canceled in a message": [ending({ type: "cancelled" }, open, text("lo")), "lo|cancelled"],
  interleaved: [run(open, call[0], text("lock"), call[1], text("more", "n"), call[2], close), `lock\n\nmore|${called}|success`],
  "a message reopened": [run(open, text("lo"), text(""), close, { ...open, role: undefined }, text("ck"), close), "lock|success"],
  "odd timestamps and fields": [run(...[null, 1.5, "now"].map((timestamp) => ({ ...text("x"), timestamp, metadata: {}, novel: 1 }))), "xxx|success"],
  nulls: [run({ ...call[0], parentMessageId: null }, call[1], { type: "MESSAGES_SNAPSHOT", messages: null }, custom("bare")), `${called}|success`],
  "an object as a result": [run(...call, result({ rows: 2 }, {})), `${called}|{"rows":2}|success`],
  "parts as a result": [run(...call, result([{ type: "text", text: "rows" }])), `${called}|rows|success`],
  "a result with no call": [run(result("rows")), "success"],
  "a call announced twice": [run(...call, ...call), `${called}|success`],
  "unknown events": [run(...["NOVEL", "THINKING_START", "SUBAGENT_STARTED", "REASONING_MESSAGE_CONTENT"].map((type) => ({ type, delta: "hm" })), ...lock), "lock|success"],
  "a later version": [frames({ ...started, protocolVersion: "1.1" }, ...lock, finished), "lock|success"],
  "pending calls": [ending({ type: "success", pendingToolCallIds: ["c"] }, ...call), `${called}|success`],
  "an interrupt with no cause": [ending({ type: "interrupt", interrupts: [] }), "error: its run was interrupted, and does not say by what"],
  "Cutover's approval": [run(deferred({ n: 1 })), `${called}|interrupt`],
  "both approvals": [ending(interrupt, ...call, deferred({ n: 1 })), `${called}|interrupt`],
  "two accounts of a call": [run(...call, deferred({ n: 2 })), `${called}|error: ${twoAccounts}`],
  "an id used again": [ending(interrupt, ...call, result("rows"), { ...call[0], toolCallName: "drop" }, call[2]), `${called}|rows|drop{}|interrupt`],
  "an id used for two at once": [ending(interrupt, ...call, { ...call[0], toolCallName: "drop" }), `${called}|error: ${twoAccounts}`],
  "arguments after the end": [ending(interrupt, ...call, call[1]), `${called}|error: ${twoAccounts}`],
  chunks: [run(chunk("lo"), custom("aside", 1), chunk("ck"), { type: "TOOL_CALL_CHUNK", toolCallId: "c", toolCallName: "logs" }, { type: "TOOL_CALL_CHUNK", delta: '{"n":1}' }), `lock|${called}|success`],
  "only a snapshot": [run({ type: "MESSAGES_SNAPSHOT", messages: [{ id: "s", role: "assistant", content: "lock" }] }), "lock|success"],
};
