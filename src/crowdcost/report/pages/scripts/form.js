// Reads the form, and shows the answer to its figures or why the page has none.

const form = document.querySelector("#figures");
const { slider } = form.elements;
const goal = form.elements.target_error ?? form.elements.budget; // Several targets have neither, nor a slider.

/** The number in a field: null if it is empty, and NaN if it is no number. */
function read({ name, value }) {
  const isPercent = name === "target_error" && model.in_percent;
  const text = value.replace(isPercent ? /%\s*$/ : /^\s*\p{Sc}|\p{Sc}\s*$/u, "").trim();
  if (!value.trim()) return null;
  // While digits are added to 50,000, its last group is too long. A short one may be decimals.
  if (name === "tasks") return /^(\d+([,.'\s]\d{3,})*)$/.test(text) ? Number(text.replace(/\D/g, "")) : NaN;
  // Shifting the exponent, as the command does, keeps 7% equal to 0.07.
  return Number(decimal(text) + (isPercent ? "e-2" : ""));
}

/** A comma parts thousands where it can, and else is a decimal point. */
function decimal(text) {
  const digits = /^[1-9]\d{0,2}([,\s]\d{3})+(\.\d*)?$/.test(text) ? text.replace(/[,\s]/g, "") : text.replace(",", ".");
  return /^(\d+\.?\d*|\.\d+)$/.test(digits) ? digits : "NaN";
}

/** Show the answer, and return the page's state. */
function answer() {
  const typed = Object.fromEntries(model.fields.map(({ name }) => [name, read(form.elements[name])]));
  const figures = { ...model.fixed, ...typed };
  const wrong = model.fields.find(({ name, least, most, optional }) =>
    figures[name] === null ? !optional : !(least <= figures[name] && figures[name] <= most),
  );
  for (const { name } of model.fields) form.elements[name].setAttribute("aria-invalid", name === wrong?.name);
  if (wrong) return refuse({ refusal: wrong.complaint });
  const changed = model.fields.filter(({ name, value }) => figures[name] !== value).map(({ name }) => name);
  if (changed.includes("tasks")) return refuse({ ...figureVariables(figures), lacking: "size" });
  const advice = choose(figures);
  if (advice.alone.purchase.beyond) return refuse({ ...figureVariables(figures), lacking: "overlap" });
  showAdvice(advice, figures);
  if (changed.some((name) => name !== goal?.name)) return "repriced";
  return changed.length ? "moved" : "original";
}

function refuse(variables) {
  for (const part of document.querySelectorAll(".when-unanswered")) say(part, variables);
  return "unanswered";
}

function update() {
  const top = () => form.elements.tasks.getBoundingClientRect().top;
  const before = top();
  document.body.dataset.state = answer();
  slider?.setAttribute("aria-valuetext", goal.value + (model.in_percent && !model.by_budget ? "%" : ""));
  // On a phone the answer is above the form, and a longer one would push the slider from under the finger.
  window.scrollBy(0, top() - before);
}

/** Whether this script, in this browser, says of the plan's own figures what crowdcost wrote into the page. */
function agrees() {
  const main = document.querySelector("main");
  const written = main.cloneNode(true);
  const letters = (node) => node.textContent.replace(/\s/g, "");
  if (answer() === "original" && letters(main) === letters(written)) return true;
  main.replaceWith(written);
  return false;
}

form.reset(); // A browser may have kept the figures from before a reload.
if (agrees()) {
  form.addEventListener("input", ({ target }) => {
    if (target === slider) goal.value = formatted(Number(slider.value), { maximumFractionDigits: 12 });
    if (target === goal && decimal(goal.value.trim()) !== "NaN") slider.value = decimal(goal.value.trim());
    update();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  form.elements.restore.addEventListener("click", () => {
    form.reset();
    update();
  });
  document.body.dataset.state = "original";
}
