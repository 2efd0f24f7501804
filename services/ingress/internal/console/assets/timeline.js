// A session's events as a list that grows.
import { badge, clock, dotted, exact, h, markdown, nameOf, span, words } from "./ui.js";

const effects = { ACTION_TURN: "Starts a turn", ACTION_JOB: "Starts a job", ACTION_RECORD: "Recorded", ACTION_SKIP: "Skipped" };
const by = (actor) => nameOf(actor) && ` by ${nameOf(actor)}`;
const text = (content) => content && h("div.text", content);
const folded = (summary, ...content) => h("details", h("summary", summary), content);

export class Timeline {
  element = h("ol.timeline", { ariaLabel: "Timeline" });
  /** Each tool call's element by its id, and when each turn first started. */
  #calls = new Map();
  #started = new Map();
  /** The reply being written, and how many of its pieces came before the last event. */
  #draft;
  #settledPieces = 0;

  add(event) {
    if (event.text_delta) {
      this.#draft ??= this.element.appendChild(h("li.agent.draft", h("div.text")));
      return this.#draft.firstChild.append(event.text_delta.text ?? "");
    }
    if (event.turn_started || event.turn_ended || event.tool_call || event.agent_message?.streamed) {
      this.#draft?.remove();
      this.#draft = undefined;
    }
    this.#settledPieces = this.#draft?.firstChild.childNodes.length ?? 0;
    const kind = Object.keys(event).find((key) => key in this.#kinds);
    const [classes, headline, ...body] = (kind && this.#kinds[kind](event[kind], event)) ?? [];
    if (headline) this.element.insertBefore(h(`li${classes}`, h("p.headline", h("span", headline), clock(event.time)), body), this.#draft ?? null);
  }

  /** Forgets the pieces that a new stream sends again. */
  restart() {
    for (const piece of [...(this.#draft?.firstChild.childNodes ?? [])].slice(this.#settledPieces)) piece.remove();
  }

  #call({ id, name = "", arguments: given = "{}" }) {
    const details = folded([h("code", exact(name)), " ", h("span.muted", exact(given.slice(0, 200)))], h("pre", exact(given)));
    this.#calls.set(id, details);
    return details;
  }

  #kinds = {
    message: (m) =>
      m.reason?.startsWith("an echo")
        ? [".minor", `Skipped ${m.reason}`]
        : [".input", [h("strong", m.type ?? "Message"), by(m.actor)], text(m.text), m.prompt && text(m.prompt), (m.reason || m.action !== "ACTION_TURN") && h("p.muted", effects[m.action], m.reason && `: ${m.reason}`)],
    turn_started: (_, { work_id, attempt, time }) => {
      if (!this.#started.has(work_id)) this.#started.set(work_id, new Date(time));
      return [".minor", attempt > 1 ? `Turn started, attempt ${attempt}` : "Turn started"];
    },
    details_fetched: ({ alerts = 0, problem }) => [".minor", [`Alerts fetched: ${alerts}`, problem && `. Not available: ${problem}`]],
    prompted: (prompted) => [".minor", folded("What the agent was sent", h("pre", prompted.text))],
    agent_message: (message) => [".agent", "The agent said", markdown(message.text)],
    tool_call: (call) => [".tool", this.#call(call)],
    tool_result: ({ call_id, content, failed }) => {
      const details = this.#calls.get(call_id);
      const result = h("pre.result", content ?? "(nothing)");
      if (!details) return [".tool", folded("A tool's result", result)];
      details.append(result);
      details.firstChild.firstChild.after(" ", h(`span.badge.${failed ? "bad" : "good"}`, failed ? "failed" : "done"));
    },
    turn_ended: ({ outcome, reply, reason, usage, approval }, { work_id, time }) => [
      ".agent",
      [h("strong", approval ? `Asks for approval ${approval.code} ` : "Reply "), !approval && badge(words(outcome, "OUTCOME_"))],
      reason && text(reason),
      markdown(reply),
      approval?.calls.filter(({ id }) => !this.#calls.has(id)).map((call) => this.#call(call)),
      h("p.muted", dotted(
        this.#started.has(work_id) && span((new Date(time) - this.#started.get(work_id)) / 1000),
        usage?.model,
        usage?.input_tokens && `${Number(usage.input_tokens).toLocaleString()} tokens in, ${Number(usage.output_tokens ?? 0).toLocaleString()} out`)),
    ],
    approval_decided: ({ code, state, decision }) => [
      ".input",
      [h("strong", `${code} `), badge(words(state, "APPROVAL_STATE_")), decision ? by(decision.actor) : state.endsWith("APPROVED") && " by a standing approval"],
      decision && h("p.muted", "Chose: ", words(decision.choice, "CHOICE_"), decision.rejected_call_ids && ", with some calls rejected"),
    ],
    decision_refused: ({ reason }) => [".minor", `Nothing was decided: ${reason}`],
    high_impact_tools: ({ names = [] }) => [".minor", `High-impact tools: ${names.join(", ")}`],
    runbook_task_changed: ({ state, actor }) => [".input", [`Task ${words(state, "RUNBOOK_TASK_STATE_")}`, by(actor)]],
    stop_requested: ({ actor }) => [".input", ["Stop requested", by(actor)]],
    delivered: ({ receipt }, { queue }) => [".minor", [`Delivered to ${queue.replace("sink.", "")}`, receipt && ` as ${receipt}`]],
    job_done: (_, { queue }) => [".minor", `Job done on ${queue}`],
    postponed: ({ reason }, { queue }) => [".input", [h("span.badge.warn", "waiting"), ` on ${queue}`], text(reason)],
    dead_lettered: ({ reason }, { queue }) => [".input", [badge("dead letter"), ` on ${queue}`], text(reason)],
    redriven: (_, { queue }) => [".minor", `Redriven on ${queue}`],
  };
}
