// Sends forms to the API, and keeps a page up to date while one of its jobs runs.
//
// <form data-send="POST /v1/models" data-then="/models/{id}"> is sent as JSON, or as it is if it has a file.
// A field's name is its path in that JSON: `training.steps`, `inputs[]` to add to a list, or a JSON array
// such as `["safe_set", "T.1", 0]` where a part is a user's text. A number picks an end of a range.
// Empty fields are left out.
"use strict";

const POLL_MS = 500;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const filled = (form) => all("[name]", form).filter((field) => field.value && (field.type !== "checkbox" || field.checked));

function asJson(form) {
  const body = Object.create(null);
  for (const field of filled(form)) {
    const path = field.name.startsWith("[") ? JSON.parse(field.name) : field.name.replace("[]", ".").split(".");
    const last = path.at(-1);
    let node = body;
    path.slice(0, -1).forEach((key, depth) => {
      const next = path[depth + 1];
      node = node[key] ??= next === "" ? [] : typeof next === "number" ? [null, null] : Object.create(null);
    });
    node[last === "" ? node.length : last] = field.type === "number" ? field.valueAsNumber : field.value;
  }
  return { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
}

function asUpload(form) {
  const body = new FormData();
  for (const field of filled(form)) {
    for (const value of field.files ?? field.value.split("\n").filter(Boolean)) body.append(field.name, value);
  }
  return { body };
}

async function call(target, options) {
  const [method, address] = target.split(" ");
  const reply = await fetch(address, { method, ...options }).catch(() => {
    throw new Error("The service does not answer, or the file has changed since it was chosen. Try again.");
  });
  if (reply.status === 401) location.reload();
  const content = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(content.detail ?? `The service answered ${reply.status}. Try again.`);
  return content;
}

function showRefusal(form, detail) {
  const notice = form.querySelector("[role=alert]");
  const pieces = detail.split("`");
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  notice.replaceChildren(...pieces.map((piece, index) => (index % 2 ? code(piece) : piece)));
  notice.hidden = false;
  // The reader's refusals name the option that settles them.
  for (const field of all("details [name]", form)) {
    const named = pieces.some((piece, index) => index % 2 && piece.split("=")[0] === field.name);
    field.closest("label")?.classList.toggle("named", named);
    if (named) field.closest("details").open = true;
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const { send, then, confirm: question } = form.dataset;
  if (!send) return;
  event.preventDefault();
  if (form.ariaBusy || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  try {
    const made = await call(send, form.querySelector("[type=file]") ? asUpload(form) : asJson(form));
    if (then) location.assign(then.replace("{id}", made.id));
    else location.reload();
  } catch (error) {
    showRefusal(form, error.message);
  } finally {
    form.ariaBusy = null;
  }
});

function takeDrops(form) {
  const input = form.querySelector("[type=file]");
  const upload = () => {
    form.querySelector("output").value = [...input.files].map((file) => file.name).join(", ");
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

function countTicks(form) {
  const count = ({ target }) => {
    const ticks = target.closest?.(".ticks");
    if (ticks) all("input", ticks).forEach((other) => (other.checked &&= other === target));
    const counts = ["input", "output"].map((noun) => [all(`[name="${noun}s[]"]:checked`, form).length, noun]);
    form.querySelector(".chosen").value = counts.map(([n, noun]) => `${n} ${noun}${n === 1 ? "" : "s"}`).join(", ");
    form.querySelector(".dock button").disabled = counts.some(([n]) => !n);
  };
  form.addEventListener("change", count);
  addEventListener("pageshow", count);
}

function showLocalTimes() {
  for (const time of all("time")) {
    time.title = time.textContent;
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

async function refresh() {
  const reply = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (reply && reply.status < 500) {
    const page = new DOMParser().parseFromString(await reply.text().catch(() => ""), "text/html");
    const state = page.querySelector("main")?.dataset.state;
    if (state !== document.querySelector("main").dataset.state) return location.reload();
    const fresh = all("[data-live]", page);
    all("[data-live]").forEach((part, index) => {
      if (!part.isEqualNode(fresh[index])) part.replaceWith(fresh[index]);
    });
    dispatchEvent(new Event("refreshed"));
  }
  setTimeout(refresh, POLL_MS);
}

all("form.upload").forEach(takeDrops);
all("form.train:has(.dock)").forEach(countTicks);
document.addEventListener("click", ({ target }) => {
  all(".menu[open]").forEach((menu) => (menu.open = menu.firstElementChild === target));
});
showLocalTimes();
if (document.querySelector("main").dataset.state) setTimeout(refresh, POLL_MS);
