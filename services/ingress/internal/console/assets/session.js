// One session: its incident, what waits for a decision, its live timeline, and a way to talk.
import { get, may, pause, post, watch } from "./api.js";
import { approvalCard } from "./approvals.js";
import { badgesOf, titleOf } from "./incidents.js";
import { Timeline } from "./timeline.js";
import { act, button, dotted, h, live, report } from "./ui.js";

function summary(session, holdup) {
  const { incident = {}, alerts, earlier_occurrences } = session;
  const list = (filter, label) => h("a", { href: `#/?${new URLSearchParams(filter)}` }, label);
  document.title = `${titleOf(session)} · incidentmesh`;
  return h("section.summary",
    h("h1", titleOf(session)),
    h("p.badges", badgesOf(session)),
    h("p.muted", dotted(
      /^https?:/.test(incident.url) ? h("a", { href: incident.url, target: "_blank", rel: "noreferrer" }, session.key) : session.key,
      incident.service?.id ? list({ open_on_service: incident.service.id }, incident.service.name ?? incident.service.id) : incident.service?.name,
      earlier_occurrences && list({ agent: session.agent, alert_key: incident.alert_key }, `earlier firings: ${earlier_occurrences}`),
      session.agent)),
    holdup && h("p", `Its turn waits because ${holdup}.`),
    alerts && h("details", h("summary", `Alerts (${alerts.length})`), alerts.map((alert) => [h("p", alert.summary), alert.details && h("pre", alert.details)])));
}

function composer(path, agent) {
  const input = h("textarea", { rows: 1, required: true, placeholder: "Ask the agent", ariaLabel: "Message" });
  const send = h("button.primary", "Send");
  const stop = button("Stop", () => post(`${path}/stop`, { agent }), ".danger");
  // The same id makes it safe to press Send again after a failure.
  let request_id;
  input.oninput = () => (request_id = crypto.getRandomValues(new Uint32Array(4)).join());
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send.click();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    act(send, async () => {
      await post(`${path}/messages`, { agent, text: input.value, request_id });
      input.value = "";
      scrollTo(0, document.body.scrollHeight);
    });
  };
  const decide = button("Decide", async () => {
    scrollTo(0, 0);
    document.querySelector("main").focus({ preventScroll: true });
  }, ".decide");
  return { form: h("form.composer", { onsubmit }, may("chat") && [input, send, stop], decide), stop, decide };
}

export async function sessionPage(into, signal, _query, agent, key) {
  const path = `/v1/sessions/${encodeURIComponent(key)}`;
  const [top, timeline, trace, { form, stop, decide }] = [h("div"), new Timeline(), h("p.muted"), composer(path, agent)];
  async function load() {
    const { session } = await get(path, { agent }, signal);
    stop.hidden = session.turn_state === "TURN_STATE_IDLE" || Boolean(session.open_approval);
    decide.hidden = !session.open_approval;
    if (session.open_approval) return { session, ...(await get(`/v1/approvals/${session.open_approval}`, { agent }, signal)) };
    return { session, holdup: session.turn_state === "TURN_STATE_QUEUED" && (await get("/v1/status", { agent }, signal)).agents[0].holdup };
  }
  let storedBefore;
  const reload = await live(top, signal, load, ({ session, approval, holdup }, reload) => {
    storedBefore ??= Number(session.last_sequence);
    return [summary(session, holdup), approval?.state === "APPROVAL_STATE_OPEN" && approvalCard(approval, reload)];
  });
  into.append(top, timeline.element, trace, form);

  (async () => {
    for (let after = 0, reloading; !signal.aborted; await pause(1000)) {
      timeline.restart();
      try {
        for await (const event of watch(path, { agent, after }, signal)) {
          after = Number(event.sequence ?? after);
          const isNews = after > storedBefore || !event.sequence;
          const following = isNews && scrollY > 0 && scrollY + innerHeight > document.body.scrollHeight - 40;
          timeline.add(event);
          if (isNews && event.turn_started) stop.hidden = false;
          if (following) scrollTo(0, document.body.scrollHeight);
          if (event.trace && event.queue === "turns") trace.replaceChildren("Trace ", h("code", event.trace.traceparent.split("-")[1]));
          if (isNews && event.sequence) reloading = (clearTimeout(reloading), setTimeout(() => reload().catch(report), 50));
        }
      } catch {
        // The summary's own reloads report an outage.
      }
    }
  })();
}
