// Sends forms to the API.
//
// <form data-send="POST /v1/models" data-then="/models/{id}"> is sent as JSON, or in parts if it has a file.
// With `data-into`, the reply is a piece of HTML that replaces the content of that element.

import { clearRefusals, refuse, reveal, showProblem } from "./refusals.js";
import { Refusal, all, gather } from "./values.js";

const NO_ANSWER = "The connection to the service is lost. What you typed is kept: try again once it is back.";
const NO_FILE = "The file has changed or gone since it was chosen. Choose it again.";

// The same content gets the same key, so that sending it again makes nothing new.
const keys = new WeakMap();
function keyOf(form, body) {
  const content = JSON.stringify(body, (_, value) => (value instanceof File ? [value.name, value.size, value.lastModified] : value));
  if (keys.get(form)?.content !== content) keys.set(form, { content, key: crypto.getRandomValues(new Uint32Array(4)).join("-") });
  return keys.get(form).key;
}

async function encoded(form, body) {
  if (!form.querySelector("[type=file]")) return { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const parts = new FormData();
  for (const [name, value] of Object.entries(body)) {
    for (const one of [value].flat()) {
      if (one instanceof File) await one.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Refusal(NO_FILE)));
      parts.append(name, one instanceof File || typeof one !== "object" ? one : JSON.stringify(one));
    }
  }
  return { body: parts, headers: {} };
}

export async function call(target, options) {
  const [method, address] = target.split(" ");
  return fetch(address, { method, ...options }).catch(() => Promise.reject(new Refusal(NO_ANSWER)));
}

export function fill(element, markup) {
  element.innerHTML = markup;
  element.dispatchEvent(new Event("filled", { bubbles: true }));
}

// Whether the page is being left.
async function send(form) {
  const { body, places } = gather(form);
  const request = await encoded(form, body);
  request.headers["Idempotency-Key"] = keyOf(form, body);
  const reply = await call(form.dataset.send, request);
  if (reply.ok && form.dataset.into) {
    const target = document.querySelector(form.dataset.into);
    fill(target, await reply.text());
    target.firstElementChild.scrollIntoView({ block: "nearest" });
    return false;
  }

  const content = await reply.json().catch(() => ({ detail: `The service answered ${reply.status}. Try again.` }));
  if (reply.status === 401) throw new Refusal("You are signed out. Sign in again in another tab, then send this again.");
  if (!reply.ok) return showProblem(form, content, places);
  if (form.dataset.then) location.assign(form.dataset.then.replace("{id}", content.id));
  else location.reload();
  return true;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.send) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  clearRefusals(form);
  const leaving = await send(form).catch((refusal) => refuse(form, refusal.message, refusal.control));
  if (!leaving) form.ariaBusy = null;
});

// Some controls apply only with one value of a choice.
function showApplicable(form) {
  for (const field of all("[data-only-if]", form)) {
    const [path, value] = JSON.parse(field.dataset.onlyIf);
    const choice = all("select", form).find(({ name }) => JSON.stringify(JSON.parse(name || "0")) === JSON.stringify(path));
    field.hidden = JSON.parse(choice.value) !== value;
    all("[name]", field).forEach((control) => (control.disabled = field.hidden));
  }
}

// A closed panel says which of its options are set, so that none applies unseen.
function listSet(form) {
  for (const fold of all("details.more", form)) {
    const isSet = (control) => (control.type === "checkbox" ? control.checked : control.value && !control.selectedOptions?.[0].dataset.default);
    const labels = new Set(all("[name]:enabled", fold).filter(isSet).map((control) => control.dataset.label));
    fold.querySelector("summary output").value = labels.size ? `Set: ${[...labels].join(", ")}` : "";
  }
}

function changed(form) {
  showApplicable(form);
  listSet(form);
}

for (const name of ["input", "change", "filled"]) {
  document.addEventListener(name, ({ target }) => target.closest("form[data-send]") && changed(target.closest("form")));
}

document.addEventListener("click", ({ target }) => {
  const form = target.closest("form");
  if (target.matches("[data-add]")) {
    const list = form.querySelector(".items");
    list.append(document.querySelector(target.dataset.add).content.cloneNode(true));
    list.lastElementChild.querySelector("select").focus();
    form.dispatchEvent(new Event("change", { bubbles: true }));
  } else if (target.matches("[data-remove]")) {
    target.closest("[data-item]").remove();
    form.querySelector("[data-add]").focus();
    form.dispatchEvent(new Event("change", { bubbles: true }));
  }
});

// A form that the Back button brings back starts afresh if it takes a file, whose options are its own.
addEventListener("pageshow", () => {
  for (const form of all("form[data-send]")) {
    form.ariaBusy = null;
    if (form.querySelector("[type=file]")) form.reset();
    changed(form);
  }
  revealLinked();
});

// A message links to an option by its name.
function revealLinked() {
  const option = JSON.stringify(location.hash.slice(1));
  const control = all("[name^='[']:enabled:not([type=hidden])").find(({ name }) => name.includes(option));
  if (control && !document.getElementById(location.hash.slice(1))) reveal(control);
}
addEventListener("hashchange", revealLinked);

for (const form of all("form.upload")) {
  const input = form.querySelector("[type=file]");
  const upload = () => {
    form.querySelector(".drop output").value = [...input.files].map((file) => file.name).join(", ");
    if (input.files.length) form.requestSubmit();
  };
  input.addEventListener("change", upload);
  // Or choosing the same file again, once it is mended, would be no change.
  input.addEventListener("click", () => (input.value = ""));
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      form.classList.toggle("dragging", name === "dragover");
      if (name !== "drop") return;
      input.files = event.dataTransfer.files;
      upload();
    });
  }
}
