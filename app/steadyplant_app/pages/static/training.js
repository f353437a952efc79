// The form on a dataset's page: it follows the ticks, takes stretches marked on the plot, and shades what is left out.

import { call, fill } from "./forms.js";
import { explained } from "./refusals.js";
import { all, gather } from "./values.js";

const form = document.querySelector("form.train");
const figure = form.querySelector("figure.chart");
const ticked = (side) => all(".use :checked", form).map(({ name }) => JSON.parse(name)).filter(([own]) => own === side);

// A piece of the page, or null if a newer request for the same piece has been made since.
const newest = {};
async function piece(method, name, query, options) {
  const request = (newest[name] = call(`${method} ${form.dataset.dataset}/${name}?${new URLSearchParams(query)}`, options));
  const reply = await request;
  if (!reply.ok && request === newest[name]) throw new Error(explained(await reply.json(), gather(form, true).places));
  const markup = await reply.text();
  return request === newest[name] ? markup : null;
}

function complain({ message }) {
  form.querySelector("#left-out").replaceChildren(Object.assign(document.createElement("p"), { className: "notice", textContent: message }));
}

function countTicks() {
  const counts = ["input", "output"].map((noun) => [ticked(`${noun}s`).length, noun]);
  form.querySelector(".chosen").value = counts.map(([n, noun]) => `${n} ${noun}${n === 1 ? "" : "s"}`).join(", ");
  form.querySelector(".dock button").disabled = counts.some(([n]) => !n);
}

async function showSignalSettings() {
  const markup = await piece("GET", "signals", [...ticked("inputs"), ...ticked("outputs")]);
  if (markup === null) return;
  const settings = form.querySelector("#signal-settings");
  const before = new Map(all("[name]", settings).map((control) => [control.name, control]));
  settings.innerHTML = markup;
  all("[name]", settings).forEach((control) => control.replaceWith(before.get(control.name) ?? control));
  settings.dispatchEvent(new Event("filled", { bubbles: true }));
}

let previewed;
async function showLeftOut() {
  const { name, architecture, training, ...rows } = gather(form, true).body;
  const body = JSON.stringify(rows);
  if (body === previewed) return;
  previewed = body;
  const markup = await piece("POST", "left-out", [], { body, headers: { "Content-Type": "application/json" } });
  if (markup === null) return;
  fill(form.querySelector("#left-out"), markup);
  figure.dispatchEvent(new CustomEvent("shade", { detail: JSON.parse(form.querySelector("#left-out script").textContent) }));
}

form.addEventListener("change", ({ target }) => {
  if (target.name === "drag") figure.dataset.marking = target.value;
  const use = target.closest(".use");
  if (use) {
    all("input", use).forEach((other) => (other.checked &&= other === target));
    countTicks();
    showSignalSettings().catch(complain);
  }
  showLeftOut().catch(complain);
});

figure.addEventListener("marked", async ({ detail: [start, end] }) => {
  const markup = await piece("GET", "periods", { option: figure.dataset.marking, start, end }).catch(complain);
  form.querySelector(".items").insertAdjacentHTML("beforeend", markup ?? "");
  form.dispatchEvent(new Event("change", { bubbles: true }));
});

addEventListener("pageshow", () => {
  countTicks();
  showLeftOut().catch(complain);
});
