// Open approvals, with their exact calls and the four choices.
import { get, may, post } from "./api.js";
import { act, badge, clock, exact, h, linkTo, live } from "./ui.js";

export function approvalCard({ agent, request: { code, calls, expires_at } }, decided, about) {
  // A card can take the place of another under a finger that is about to press.
  const shownAt = performance.now();
  const choice = (label, name, classes = "") =>
    h(`button${classes}`, { type: "button", onclick: ({ pointerType }) => (!pointerType || performance.now() - shownAt > 500) && act(choices, () => post(`/v1/approvals/${code}/decide`, { choice: `CHOICE_${name}` }, { agent }).then(decided)) }, label);
  const choices = h("fieldset.choices", { ariaLabel: `Decide ${code}` },
    choice("Allow once", "ALLOW_ONCE", ".primary"),
    choice("Reject", "REJECT", ".danger"),
    choice(`Allow ${calls.length > 1 ? "these tools" : "this tool"} for the session`, "ALLOW_TOOL"),
    choice("Allow all for the session", "ALLOW_ALL"));
  return h("section.card.approval", { id: code },
    h("h2", "Approval ", h("code", code), h("span.muted", "expires ", clock(expires_at))),
    about,
    calls.map((call) => [h("p.tool", h("code", exact(call.name)), call.high_impact && badge("high impact")), h("pre", exact(call.arguments ?? "{}"))]),
    may("approve") ? choices : h("p.muted", "Deciding needs the scope approve."),
    may("approve") && calls.some((call) => call.high_impact) && h("p.muted", "A high-impact tool is asked about every time, whatever you choose."));
}

export async function approvalsPage(into, signal) {
  const list = h("div");
  into.append(h("div.heading", h("h1", "Approvals")), list);
  await live(list, signal, () => get("/v1/approvals", {}, signal), ({ approvals }, reload) =>
    approvals?.map((approval) => approvalCard(approval, reload, h("p", h("a", { href: linkTo(approval.agent, approval.key) }, approval.key), ` · ${approval.agent}`))) ??
    h("p.empty", "Nothing is waiting for a decision."));
}
