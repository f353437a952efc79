// From what is typed in a form to the body of its request.
//
// A control's name is its path in the body, as a JSON array, and its `data-kind` says how to read its text.
// Inside a [data-item], paths start at one entry of the list that the item's [data-list] control names.
// Empty controls are left out, and so is an item with nothing typed and no [data-counts] choice made.

export const all = (selector, root = document) => [...root.querySelectorAll(selector)];

export class Refusal extends Error {
  constructor(message, control) {
    super(message);
    this.control = control;
  }
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const WITH_COMMA = /^[+-]?[\d.]*,[\d,.]+$/;
const LONGEST_SERIES = 100_000;
const plain = (text) => text.trim().replaceAll("\u2212", "-");

// A comma is a decimal mark to some and groups thousands for others, so it is never guessed at.
function number(text) {
  if (WITH_COMMA.test(plain(text))) throw new Error("Write the number with a decimal point and no comma, such as 1250.5.");
  if (!NUMBER.test(plain(text)) || !Number.isFinite(+plain(text))) throw new Error(`“${text.trim()}” is not a number.`);
  return +plain(text);
}

const numberOrText = (text) => (NUMBER.test(plain(text)) || WITH_COMMA.test(plain(text)) ? number(text) : text.trim());
const lines = (text) => text.split("\n").filter((line) => line.trim());

// "0.7", "0.7; 0.8 at 40" for a step at sample 40, or a zone "0.6 to 0.8" of which an end may be open.
function series(text) {
  const ends = text.split("to");
  if (ends.length === 2) {
    const [low, high] = ends.map((end) => (end.trim() ? series(end) : null));
    return { low, high };
  }
  const [first, ...steps] = text.split(";").map((part) => part.split("at"));
  if (first.length > 1) throw new Error(`Start with the value before the step, as in “0; ${text.trim()}”.`);
  let values = [number(first[0])];
  for (const [value, at = ""] of steps) {
    if (!/^\d+$/.test(at.trim()) || +at < values.length || +at >= LONGEST_SERIES) {
      throw new Error("Give each step a later sample than the one before, as in “0; 0.5 at 40; 0 at 90”.");
    }
    values = values.concat(Array(at - values.length).fill(values.at(-1)), number(value));
  }
  return steps.length ? values : values[0];
}

function json(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("This is not JSON.");
  }
}

const READERS = {
  text: (text) => text,
  number,
  series,
  json,
  lines,
  numbers: (text) => lines(text).map(number),
  instant: numberOrText,
  compared: (text, control) =>
    control.closest("[data-item]").querySelector(`[name='["op"]']`).value.endsWith("in")
      ? text.split(";").map(numberOrText)
      : numberOrText(text),
};

const isFilled = (control) => (control.type === "checkbox" ? control.checked : control.value.trim() !== "");

function read(control) {
  // An empty end of a range takes its default, or else is open.
  if (!isFilled(control)) return JSON.parse(control.dataset.default ?? "null");
  try {
    return control.files ? [...control.files] : READERS[control.dataset.kind](control.value, control);
  } catch (error) {
    throw new Refusal(error.message, control);
  }
}

// The body, and the place in it of each control. With `lenient`, what cannot be read is left out.
export function gather(form, lenient = false) {
  const body = Object.create(null);
  const places = new Map();
  const items = new Map();
  for (const control of all("[name^='[']:enabled", form)) {
    let path = JSON.parse(control.name);
    const item = control.closest("[data-item]");
    if (item) {
      if (!all("input:not([type=hidden]), [data-counts]", item).some(isFilled)) continue;
      const list = JSON.parse(item.querySelector("[data-list]").value);
      if (!items.has(item)) items.set(item, [...list, entry(body, list, []).push(Object.create(null)) - 1]);
      path = [...items.get(item), ...path];
    }
    places.set(control, path);
    try {
      if (all("input", control.closest(".range") ?? control).some(isFilled) || isFilled(control)) write(body, path, control);
      else if (control.ariaRequired) throw new Refusal("Fill this in.", control);
    } catch (refusal) {
      if (!lenient) throw refusal;
    }
  }
  return { body, places };
}

function write(body, path, control) {
  const [parent, last] = [path.slice(0, -1), path.at(-1)];
  if (control.dataset.kind === "member") entry(body, parent, []).push(last);
  else entry(body, parent, control.closest(".range") ? [null, null] : Object.create(null))[last] = read(control);
}

// What is at the path, which becomes `empty` if nothing is there yet.
function entry(body, path, empty) {
  return path.reduce((node, key, depth) => (node[key] ??= depth === path.length - 1 ? empty : Object.create(null)), body);
}
