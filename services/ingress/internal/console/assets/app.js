// Signs the responder in, and shows the page that the address names.
import { get, me, request } from "./api.js";
import { approvalsPage } from "./approvals.js";
import { incidentsPage } from "./incidents.js";
import { overviewPage } from "./overview.js";
import { sessionPage } from "./session.js";
import { act, button, h, report } from "./ui.js";

const main = document.querySelector("main");
const pages = { "": ["Incidents", incidentsPage], approvals: ["Approvals", approvalsPage], overview: ["Overview", overviewPage], sessions: ["", sessionPage] };
let leaving;

async function show() {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const [name, ...rest] = path.split("/");
  const [title, page] = Object.hasOwn(pages, name) && (name !== "sessions" || rest.length === 2) ? pages[name] : pages[""];
  const links = Object.entries(pages).filter(([, [label]]) => label);
  document.querySelector("nav").replaceChildren(...links.map(([to, [label]]) => h("a", { href: `#/${to}`, ariaCurrent: label === title ? "page" : null }, label)));
  document.title = `${title || "Session"} · incidentmesh`;
  report();
  const into = h("div");
  const filter = document.activeElement.closest("select")?.name;
  main.replaceChildren(into);
  main.focus({ preventScroll: true });
  try {
    await page(into, signal, new URLSearchParams(query), ...rest.map(decodeURIComponent));
    if (filter) into.querySelector(`select[name=${filter}]`)?.focus();
  } catch (error) {
    into.replaceChildren(h("p.empty", error.message, " ", button("Try again", show)));
  }
}

function signIn() {
  const submit = h("button.primary", "Sign in");
  const onsubmit = (event) => {
    event.preventDefault();
    act(submit, () => request("/auth/token", { method: "POST", body: new URLSearchParams(new FormData(event.target)) }).then(start));
  };
  main.replaceChildren(
    h("form.card.sign-in", { onsubmit },
      h("h1", "Sign in"),
      me.oidc && h("a.button.primary", { href: `/auth/start?${new URLSearchParams({ page: location.hash.slice(1) })}` }, "Use single sign-on"),
      h("label", me.oidc ? "Or a caller's token" : "A caller's token", h("input", { name: "token", type: "password", required: true, autocomplete: "current-password" })),
      submit));
}

async function start() {
  Object.assign(me, await get("/auth/me"));
  if (!me.name) return signIn();
  const signOut = () => request("/auth/sign-out", { method: "POST" }).then(() => location.reload());
  document.querySelector(".account").replaceChildren(h("span", me.name), button("Sign out", signOut, ".quiet"));
  addEventListener("hashchange", show);
  await show();
}

start().catch(report);
