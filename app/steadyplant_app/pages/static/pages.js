// What every page does: it shows local times, and keeps up to date while one of its jobs runs.

import "./forms.js";
import { all } from "./values.js";

const POLL_MS = 700;

function showLocalTimes(root) {
  for (const time of all("time", root)) {
    time.title = time.textContent;
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

// Each [data-live] part as the service last sent it. Only those that change are replaced, and nothing typed.
const sent = new Map(all("[data-live]").map((part) => [part.dataset.live, part.outerHTML]));

function update(page) {
  for (const part of all("[data-live]")) {
    const fresh = page.querySelector(`[data-live="${part.dataset.live}"]`);
    if (!fresh || fresh.outerHTML === sent.get(part.dataset.live)) continue;
    sent.set(part.dataset.live, fresh.outerHTML);
    showLocalTimes(fresh);
    part.replaceWith(fresh);
  }
  dispatchEvent(new Event("refreshed"));
}

async function refresh() {
  const began = performance.now();
  if (!document.hidden) {
    const markup = await fetch(location.href).then((reply) => (reply.status < 500 ? reply.text() : null)).catch(() => null);
    document.querySelector("#offline").hidden = markup !== null;
    if (markup !== null) {
      const page = new DOMParser().parseFromString(markup, "text/html");
      if (page.querySelector("main")?.dataset.state !== document.querySelector("main").dataset.state) return location.reload();
      update(page);
    }
  }
  // A page that is slow to make is asked for less often.
  if (document.querySelector("[data-waiting]")) setTimeout(refresh, POLL_MS + 2 * Math.min(performance.now() - began, 2000));
}

document.addEventListener("click", ({ target }) => all(".menu[open]").forEach((menu) => (menu.open = menu.contains(target))));
document.addEventListener("keydown", ({ key, target }) => {
  const menu = key === "Escape" && target.closest(".menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.firstElementChild.focus();
});
showLocalTimes(document);
if (document.querySelector("[data-waiting]")) setTimeout(refresh, POLL_MS);
