// What a team would write in place of the mesh: BullMQ, with one job for the turn and one
// for the note.
import { createHmac, timingSafeEqual } from "node:crypto";
import { Agent, createServer, request } from "node:http";
import { json } from "node:stream/consumers";
import { Queue, Worker } from "bullmq";

const { LISTEN, UPSTREAM, REDIS_URL, PAGERDUTY_WEBHOOK_SECRET, PAGERDUTY_TOKEN } = process.env;
const redis = new URL(REDIS_URL);
const connection = { host: redis.hostname, port: Number(redis.port) };
// A finished job is kept, as that is what makes a repeated id harmless.
const defaultJobOptions = { attempts: 7, backoff: { type: "exponential", delay: 1000 }, removeOnComplete: { age: 72 * 3600 } };
const turns = new Queue("turns", { connection, defaultJobOptions });
const notes = new Queue("notes", { connection, defaultJobOptions });

// node:http, since fetch is much slower.
const agent = new Agent({ keepAlive: true });
function call(method, path, body) {
  const headers = { "content-type": "application/json", authorization: `Token token=${PAGERDUTY_TOKEN}` };
  return new Promise((resolve, reject) =>
    request(UPSTREAM + path, { method, agent, headers }, (answer) => (answer.statusCode < 300 ? resolve(json(answer)) : reject(new Error(`HTTP ${answer.statusCode}`))))
      .on("error", reject)
      .end(body && JSON.stringify(body)));
}

new Worker("turns", async ({ id, data: incident }) => {
  const { alerts } = await call("GET", `/incidents/${incident.id}/alerts`);
  const text = `Investigate ${incident.id}: ${incident.title}\n${JSON.stringify(alerts)}`;
  const { result } = await call("POST", "/rpc", { jsonrpc: "2.0", id, method: "SendMessage", params: { message: { messageId: id, role: "ROLE_USER", parts: [{ text }] } } });
  await notes.add("note", { incident: incident.id, content: result.task.artifacts[0].parts[0].text }, { jobId: id });
}, { connection, concurrency: 256 });

new Worker("notes", ({ data: { incident, content } }) => call("POST", `/incidents/${incident}/notes`, { note: { content } }).then(() => {}), { connection, concurrency: 256 });

const [host, port] = LISTEN.split(":");
createServer((incoming, answer) => {
  const chunks = [];
  incoming.on("data", (chunk) => chunks.push(chunk)).on("end", async () => {
    if (incoming.method === "GET") return answer.end();
    const body = Buffer.concat(chunks);
    const want = Buffer.from(`v1=${createHmac("sha256", PAGERDUTY_WEBHOOK_SECRET).update(body).digest("hex")}`);
    const got = Buffer.from(incoming.headers["x-pagerduty-signature"] ?? "");
    if (got.length !== want.length || !timingSafeEqual(got, want)) return answer.writeHead(401).end();
    const { event } = JSON.parse(body);
    await turns.add("turn", event.data, { jobId: event.id });
    answer.writeHead(202).end();
  });
}).listen(Number(port), host);
