// The pieces that pages are made of. Outside text only ever becomes a text node, or goes
// through the server's Markdown renderer.
import { pause, request } from "./api.js";

/** Makes an element. The tag may have classes, as in "p.muted". Falsy children are left out. */
export function h(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  if (properties?.constructor === Object) Object.assign(element, properties);
  else children.unshift(properties);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function report(error) {
  if (error?.name !== "AbortError") document.querySelector("#problem").textContent = error?.message ?? "";
}

/** Runs an action with its controls disabled, and shows why if it fails. */
export async function act(controls, action) {
  controls.disabled = true;
  await action().then(() => report(), report);
  controls.disabled = false;
  if (document.activeElement === document.body) (controls.isConnected ? controls : document.querySelector("main")).focus({ preventScroll: true });
}

export const button = (label, action, classes = "") => h(`button${classes}`, { type: "button", onclick: ({ target }) => act(target, action) }, label);

/** Names a control in a way that outlasts a reload, so that a keyboard keeps its place. */
const placeOf = (control) => `${control.closest("[id]")?.id} ${control.href ?? control.textContent}`;

/** Shows what load returns, and again whenever that has changed. It returns what reloads at once. */
export async function live(into, signal, load, render) {
  let shown, failed;
  const reload = async () => {
    const data = await load();
    if (JSON.stringify(data) === shown) return;
    shown = JSON.stringify(data);
    const focused = into.contains(document.activeElement) && placeOf(document.activeElement);
    const opened = [...into.querySelectorAll("details[open] > summary")].map(placeOf);
    into.replaceChildren(...[render(data, reload)].flat(Infinity).filter(Boolean));
    for (const control of into.querySelectorAll("a, button, summary")) {
      if (opened.includes(placeOf(control))) control.parentElement.open = true;
      if (placeOf(control) === focused) control.focus({ preventScroll: true });
    }
  };
  await reload();
  (async () => {
    while ((await pause(3000), !signal.aborted)) {
      if (!document.hidden) await reload().then(() => failed && report((failed = undefined)), (error) => report((failed = error)));
    }
  })();
  return reload;
}

export const words = (value = "", prefix = "") => value.replace(prefix, "").toLowerCase().replaceAll("_", " ");

const tones = {
  bad: ["triggered", "failed", "timed out", "rejected", "P1", "high impact", "dead letter"],
  warn: ["acknowledged", "needs human", "needs approval", "paused", "queued", "expired", "P2"],
  good: ["resolved", "completed", "approved"],
  busy: ["running"],
};

export const toneOf = (text) => Object.keys(tones).find((tone) => tones[tone].includes(text)) ?? "plain";

export const badge = (text) => text && h(`span.badge.${toneOf(text)}`, text);

export function span(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export function clock(time) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : { month: "short", day: "numeric" };
  return h("time", { dateTime: time, title: date.toString() }, date.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" }));
}

export const nameOf = (actor) => (actor?.type === "caller" && actor.name ? `${actor.name} via ${actor.id}` : (actor?.name ?? actor?.id));

export const linkTo = (agent, key) => `#/sessions/${agent}/${key}`;

export const dotted = (...parts) => parts.filter(Boolean).flatMap((part, i) => (i ? [" · ", part] : [part]));

/** Shows text exactly, with every character that could hide another spelled out. */
export const exact = (text) => text.replace(/[^\P{C}\n\t]|[\p{Zl}\p{Zp}]/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);

const rendering = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      rendering.unobserve(target);
      request("/console/markdown", { method: "POST", body: target.textContent }).then(async (response) => {
        target.innerHTML = await response.text();
        target.className = "markdown";
        for (const refused of target.querySelectorAll('a[href=""]')) refused.replaceWith(...refused.childNodes);
        for (const link of target.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
      }, report);
    }
  },
  { rootMargin: "100%" },
);

/** Shows Markdown as it is written, and renders it when it comes into view. */
export function markdown(text) {
  if (!text) return undefined;
  const element = h("div.text", text);
  rendering.observe(element);
  return element;
}
