// Puts each refusal beside the control that it is about, in the form's own words.

import { all } from "./values.js";

const optionsOf = (path) => path.filter((part) => typeof part === "string");

// The API's path may be longer than the control's, and has the tags of unions in between.
function atPath(path, places) {
  const shared = (own) => own.reduce((count, part, k) => count + (count === k && path.includes(part)), 0);
  const ranked = [...places].filter(([control]) => control.type !== "hidden").map(([control, own]) => [control, shared(own) + (shared(own) === own.length) / 2]);
  const [control] = ranked.reduce((best, next) => (next[1] > best[1] ? next : best), [null, 0]);
  return control;
}

// The library names options in backticks or with underscores, and signals in quotes.
const OPTION = /`([a-z_.]+)(?:=([^`]*))?`|(?<![\w'])([a-z]+(?:_[a-z]+)+)(?![\w'])/g;

function having(option, places) {
  const key = option.split(".").at(-1);
  return [...places].filter(([control, path]) => control.type !== "hidden" && optionsOf(path).includes(key)).map(([control]) => control);
}

// The control whose option the message names, or else one that it mentions and in which something is typed.
function named(message, places) {
  const byOption = [...message.matchAll(OPTION)].flatMap(([, quoted, , bare]) => having(quoted ?? bare, places));
  const mentions = (part) => message.includes(`'${part}'`);
  const bySignal = [...places].filter(([control, path]) => [...path.slice(1), control.value].some(mentions)).map(([control]) => control);
  const byWord = (message.match(/[a-z]+/g) ?? []).flatMap((word) => having(word, places));
  const typed = (control) => ["text", "textarea"].includes(control.type) && control.value;
  return (
    byOption.find((control) => bySignal.includes(control)) ??
    byOption[0] ??
    bySignal.find((control) => typed(control) || control.options?.[control.selectedIndex].value) ??
    byWord.find(typed) ??
    byWord.find((control) => control.type === "textarea")
  );
}

function labelled(message, places) {
  return message
    .replace(OPTION, (whole, quoted, value, bare) => {
      const [control] = having(quoted ?? bare, places);
      if (!control) return whole;
      const label = control.closest("td")?.dataset.heading ?? control.dataset.label;
      return value && value !== "true" ? `“${label}: ${value}”` : `“${label}”`;
    })
    .replace(/`([^`]*)`/g, "“$1”");
}

function reworded(message, places) {
  return labelled(message, places)
    .replace(/\b[0-9a-f]{32}\b/g, (id) => `“${document.querySelector(`option[value='"${id}"']`)?.text ?? id}”`)
    .replace(/^(Input|String|List|Dictionary) should/, "This should")
    .replace(/valid integer.*/, "whole number")
    .replace(/^Field required/, "Fill this in")
    .replace(/^(a range is|the ends are|limits are) \[low, high\], but/, "The low end comes first, but")
    .replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/[^.?]$/, "$&.");
}

export function clearRefusals(form) {
  all(".refusal", form).forEach((refusal) => (refusal.closest("tr.refused") ?? refusal).remove());
  all("[aria-invalid]", form).forEach((control) => {
    control.ariaInvalid = null;
    control.removeAttribute("aria-errormessage");
  });
}

let shown = 0;

// A clause such as "`a=b` and no `c`" becomes a button that sets those options and sends the form again.
function remedies(form, message, places) {
  return [...message.matchAll(/(?:\bno )?`[^`]*`(?:(?:,| and) (?:no `[^`]*`|`[^`=]*=[^`]*`))*/g)].flatMap(([clause]) => {
    const settings = [...clause.matchAll(/(no )?`([a-z_]+)(?:=([^`]*))?`/g)].map(([, no, option, value]) => [having(option, places), no ? "" : value]);
    if (!settings.length || settings.some(([controls, value]) => controls.length !== 1 || value === undefined)) return [];
    const button = Object.assign(document.createElement("button"), { textContent: `Try with ${labelled(clause, places)}` });
    button.addEventListener("click", () => {
      settings.forEach(([[control], value]) => set(control, value));
      form.dispatchEvent(new Event("change", { bubbles: true }));
    });
    return [button];
  });
}

function set(control, value) {
  if (control.type === "checkbox") control.checked = value === "true";
  else if (control.options) control.selectedIndex = Math.max([...control.options].findIndex((one) => one.value.replaceAll('"', "") === value), 0);
  else control.value = value && control.type === "textarea" ? `${control.value}\n${value}`.trim() : value;
}

export function refuse(form, message, control, buttons = []) {
  const id = `refusal-${++shown}`;
  const notice = Object.assign(document.createElement("p"), { id, className: "refusal notice bad", role: "alert", textContent: message });
  notice.append(...buttons);
  const row = control?.closest("tr");
  if (row) {
    const below = Object.assign(row.parentElement.insertRow(row.sectionRowIndex + 1), { className: "refused" });
    Object.assign(below.insertCell(), { colSpan: row.cells.length }).append(notice);
  } else {
    const beside = control?.closest("[data-item], .field");
    if (beside) beside.after(notice);
    else form.querySelector(".submit").before(notice);
  }
  if (control) {
    control.ariaInvalid = "true";
    control.setAttribute("aria-errormessage", id);
  }
  reveal(form.querySelector("[aria-invalid]") ?? notice);
  form.querySelector(".refusal").scrollIntoView({ block: "nearest" });
}

export function showProblem(form, { detail, errors }, places) {
  for (const { path, message } of errors?.length ? errors : [{ path: [], message: detail }]) {
    const control = atPath(path, places) ?? named(message, places);
    // A union of types is refused once for each of them.
    if (!control?.ariaInvalid) refuse(form, reworded(control || !path.length ? message : detail, places), control, remedies(form, message, places));
    if (!control) break;
  }
}

export const explained = ({ detail, errors }, places) => reworded(errors?.[0]?.message ?? detail, places);

export function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  element.focus();
  element.scrollIntoView({ block: "center" });
}
