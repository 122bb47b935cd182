"use strict";
const { body } = document;
const [back, next, position, count, all] = ["back", "next", "position", "count", "all"].map((id) =>
  document.getElementById(id),
);
const switches = [...document.querySelectorAll(".switch button")];
const parts = [...document.querySelectorAll("svg .part")];
const stepsOf = (notation) => [...document.querySelectorAll(`article[data-for="${notation}"] .step`)];
let steps = [];
let index = 0;

function show(notation, wanted, scroll = true) {
  steps[index]?.classList.remove("current");
  steps = stepsOf(notation);
  index = Math.max(0, Math.min(steps.length - 1, wanted));
  const step = steps[index];
  step.classList.add("current");
  body.dataset.notation = notation;
  body.dataset.flow = step.dataset.flow;
  body.classList.toggle("wide", step.classList.contains("wide"));

  const [uses, finds, numbers] = ["uses", "finds", "numbers"].map((name) => JSON.parse(step.dataset[name]));
  parts.forEach((part, n) => {
    part.classList.toggle("uses", uses.includes(n));
    part.classList.toggle("finds", finds.includes(n));
    part.querySelector(".number")?.replaceChildren(numbers[n] ?? "");
  });

  for (const button of switches) button.setAttribute("aria-pressed", button.value === notation);
  back.disabled = index === 0;
  next.disabled = index === steps.length - 1;
  position.max = steps.length;
  position.value = index + 1;
  count.value = `${index + 1} / ${steps.length}`;
  // A sandboxed frame, such as a notebook's, refuses to change the address.
  try {
    history.replaceState(null, "", `#${notation}-${index + 1}`);
  } catch {}
  if (!scroll) return;
  if (all.checked) step.scrollIntoView({ block: "center" });
  else window.scrollTo(0, 0);
}

const go = (wanted, scroll) => show(body.dataset.notation, wanted, scroll);

// Opens the same step in another notation, or else the next one that both have.
function translate(notation) {
  if (notation === body.dataset.notation) return;
  const keys = stepsOf(notation).map((step) => step.dataset.key);
  const shared = steps.slice(index).find((step) => keys.includes(step.dataset.key));
  show(notation, shared ? keys.indexOf(shared.dataset.key) : keys.length);
}

function openAddress() {
  const [notation, number] = location.hash.slice(1).split("-");
  const isKnown = switches.some((button) => button.value === notation);
  show(isKnown ? notation : body.dataset.notation, (parseInt(number, 10) || 1) - 1, false);
}

back.onclick = () => go(index - 1);
next.onclick = () => go(index + 1);
position.oninput = () => go(position.valueAsNumber - 1);
all.onchange = () => {
  body.classList.toggle("stepping", !all.checked);
  go(index);
};
for (const button of switches) button.onclick = () => translate(button.value);
for (const step of document.querySelectorAll(".step")) step.onclick = () => go(steps.indexOf(step), false);
document.onkeydown = (event) => {
  const wanted = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: steps.length }[event.key];
  if (wanted === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(wanted);
};
window.onhashchange = openAddress;

body.classList.add("live");
body.classList.toggle("stepping", !all.checked);
openAddress();
