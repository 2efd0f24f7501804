// The list of sessions. Its filters and its page are in the address.
import { get } from "./api.js";
import { badge, clock, dotted, h, linkTo, live, words } from "./ui.js";

export const titleOf = ({ incident, runbook_task, key }) => incident?.title || runbook_task?.name || key;

export const badgesOf = (session) => [
  badge(session.incident?.priority),
  badge(session.incident?.status ?? words(session.runbook_task?.state, "RUNBOOK_TASK_STATE_")),
  session.open_approval ? badge("needs approval") : session.open_question ? badge("needs human") : session.turn_state !== "TURN_STATE_IDLE" && badge(words(session.turn_state, "TURN_STATE_")),
  ["OUTCOME_FAILED", "OUTCOME_TIMED_OUT"].includes(session.last_outcome) && badge(words(session.last_outcome, "OUTCOME_")),
  session.dead_letters && badge("dead letter"),
];

export async function incidentsPage(into, signal, query) {
  const changed = (changes) => `#/?${new URLSearchParams(Object.entries({ ...Object.fromEntries(query), page_token: "", ...changes }).filter(([, value]) => value))}`;
  const select = (label, value, options, change) =>
    h("label", label, h("select", { name: label, onchange: ({ target }) => (location.hash = changed(change(target.value))) },
      options.map(([option, text]) => h("option", { value: option, selected: option === value }, text))));

  const { agents } = await get("/v1/status", {}, signal);
  const narrowed = ["open_on_service", "alert_key"].find((filter) => query.has(filter));
  const shows = [["", "All"], ["open", "Open"], ...(narrowed ? [[narrowed, narrowed === "alert_key" ? "One alert" : "Open on one service"]] : [])];
  const list = h("div");
  into.append(
    h("div.heading", h("h1", "Incidents"), h("div.filters",
      select("Show", narrowed ?? (query.has("open") ? "open" : ""), shows, (value) => ({ open: value === "open", open_on_service: "", alert_key: "" })),
      agents.length > 1 && select("Agent", query.get("agent"), [["", "All"], ...agents.map(({ agent }) => [agent, agent])], (agent) => ({ agent })))),
    list);

  const row = (session) =>
    h("li", h("a", { href: linkTo(session.agent, session.key) },
      h("strong", titleOf(session)),
      h("span.badges", badgesOf(session)),
      h("span.muted", dotted(clock(session.created_at), session.incident?.number && `#${session.incident.number}`, session.incident?.service?.name, agents.length > 1 && session.agent))));
  await live(list, signal, () => get("/v1/sessions", Object.fromEntries(query), signal), ({ sessions, next_page_token }) => [
    sessions ? h("ul.card.rows", sessions.map(row)) : h("p.empty", "There are no incidents here."),
    h("p.actions",
      query.has("page_token") && h("a.button", { href: changed({}) }, "Newest"),
      next_page_token && h("a.button", { href: changed({ page_token: next_page_token }) }, "Older")),
  ]);
}
