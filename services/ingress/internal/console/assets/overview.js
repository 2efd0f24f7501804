// Each agent's queues and last turns, and the dead letters.
import { get, may, post } from "./api.js";
import { badge, button, clock, dotted, h, linkTo, live, span, toneOf, words } from "./ui.js";

function queues(all = []) {
  const cells = (tag, ...values) => h("tr", values.map((value) => h(tag, String(value))));
  return all.length > 0 && h("table.queues",
    cells("th", "Queue", "Ready", "Delayed", "Running", "Oldest"),
    all.map(({ name, ready = 0, delayed = 0, running = 0, age }) => cells("td", name.replace("sink.", ""), ready, delayed, running, ready ? span(parseFloat(age)) : "–")));
}

function chart(agent, turns) {
  if (!turns) return h("p.muted", "No turn has ended yet.");
  const longest = Math.max(...turns.map(({ duration }) => parseFloat(duration)), 0.001);
  const bars = turns.toReversed().map(({ key, duration, outcome }) => {
    const bar = h(`a.${toneOf(words(outcome))}`, { href: linkTo(agent, key), tabIndex: -1, title: `${key}: ${words(outcome)} in ${span(parseFloat(duration))}` });
    bar.style.height = `${4 + (96 * parseFloat(duration)) / longest}%`;
    return bar;
  });
  const counts = Object.entries(Object.groupBy(turns, ({ outcome }) => words(outcome)));
  return h("figure",
    h("div.chart", { ariaHidden: "true" }, bars),
    h("figcaption.muted", `The last ${turns.length} turns, the longest ${span(longest)}`, h("span.badges", counts.map(([outcome, some]) => h(`span.badge.${toneOf(outcome)}`, `${some.length} ${outcome}`)))));
}

export async function overviewPage(into, signal) {
  const list = h("div");
  into.append(h("div.heading", h("h1", "Overview")), list);
  const load = () => Promise.all([get("/v1/status", {}, signal), get("/v1/dead-letters", {}, signal)]);
  await live(list, signal, load, ([{ agents }, { dead_letters }], reload) => [
    agents.map(({ agent, paused, holdup, open_approvals, recent_turns, ...status }) =>
      h("section.card", { id: `agent-${agent}` },
        h("h2", agent, paused && badge("paused"), may("admin") && button(paused ? "Resume" : "Pause", () => post(`/v1/agents/${agent}/${paused ? "resume" : "pause"}`).then(reload))),
        holdup && h("p", `Turns wait because ${holdup}.`),
        open_approvals && h("p", h("a", { href: "#/approvals" }, `Open approvals: ${open_approvals}`)),
        queues(status.queues),
        chart(agent, recent_turns))),
    h("section.card",
      h("h2", "Dead letters"),
      dead_letters?.map(({ agent, key, queue, reason, time, work_id }) =>
        h("div.letter", { id: work_id },
          h("div", h("p", reason), h("p.muted", dotted(clock(time), h("a", { href: linkTo(agent, key) }, key), queue))),
          may("admin") && button("Redrive", () => post(`/v1/dead-letters/${work_id}/redrive`, undefined, { agent }).then(reload)))) ?? h("p.muted", "There are none.")),
  ]);
}
