// Posts forms, shows the screens that come back, and turns keys into clicks. All words and figures come from the server.

const POLL = 1000; // Milliseconds between looks for news.
const DEAF = 400; // Milliseconds. A key this soon after a screen came unasked was meant for the one before.
const TYPING = 1500; // Milliseconds after a keystroke in a form, for which news waits.

const screen = document.getElementById("screen");
const tab = crypto.getRandomValues(new Uint32Array(4)).join("-");
const wasOpen = new Map(); // By id: how the user left each <details>.
const drafts = new Map(); // By `nameOf`: what they have written in a form, and not saved yet.
let shown = { key: "", place: {} };
let turn = 0; // Counts requests. A reply to any but the last is out of date.
let isPosting = false;
let typedAt = -Infinity;
let reviewScroll = 0;
let shownAt = 0;
let deafUntil = 0;
let timer;

const all = (selector, root = screen) => [...root.querySelectorAll(selector)];
const say = (id, text) => (document.getElementById(id).textContent = text);

// Talking to the server.

function post(action, fields = {}) {
  const body = JSON.stringify({ tab, key: shown.key, place: shown.place, fields });
  const headers = { "Content-Type": "application/json" };
  return fetch(`do/${action}`, { method: "POST", headers, body, keepalive: action === "leave" });
}

async function send(action, fields) {
  const own = ++turn;
  const isLook = action === "look";
  clearTimeout(timer);
  isPosting = !isLook;
  screen.ariaBusy = isPosting;
  let reply, refusal;
  try {
    const response = await post(action, fields);
    if (response.ok) reply = await response.json();
    else if (response.status !== 404) refusal = await response.text();
  } catch {
    // With neither a reply nor a refusal, the page says below that the server is gone.
  }
  if (own !== turn) return;
  isPosting = screen.ariaBusy = false;
  document.getElementById("offline").hidden = Boolean(reply || refusal);
  if (!isLook || refusal) say("refusal", refusal ?? "");
  if (!isLook) say("said", reply?.said ?? "");
  const isTyping = isLook && performance.now() < typedAt + TYPING;
  if (reply && !isLook) for (const name of drafts.keys()) if (name.startsWith(`${action} `)) drafts.delete(name);
  if (reply?.html && !isTyping) show(reply, isLook);
  timer = setTimeout(() => send("look"), reply?.is_working && !isTyping ? 0 : POLL);
}

const kindOf = (reply) => reply.key.split("-")[0];
const controls = () => all('button, summary, a, textarea, input:not([type="hidden"])');
const nameOf = (field) => `${field.form.dataset.action} ${field.name} ${field.dataset.about ?? ""}`;

// A screen replaces the last one whole, so what the user had opened, written and focused is put back.
function show(reply, isUnasked) {
  const before = kindOf(shown);
  const focused = document.activeElement;
  const focusedPlace = controls().indexOf(focused);
  if (before === "review") reviewScroll = scrollY;
  for (const details of all("details")) wasOpen.set(details.id, details.open);
  shownAt = performance.now();
  if (isUnasked && shown.key) deafUntil = shownAt + DEAF;

  shown = reply;
  screen.innerHTML = reply.html;
  screen.dataset.key = reply.key;

  for (const details of all("details")) details.open = wasOpen.get(details.id) ?? details.open;
  const written = all(".settings :is(textarea, input)");
  for (const field of written) field.value = drafts.get(nameOf(field)) ?? field.value;
  const isStillReviewing = kindOf(reply) === "review" && ["review", "correct"].includes(before);
  scrollTo(0, isStillReviewing ? reviewScroll : 0);
  const field = focused?.form && written.find((one) => nameOf(one) === nameOf(focused));
  if (fields().length) {
    activate(fields()[0]);
  } else if (field && isUnasked) {
    field.focus();
    field.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  } else {
    const same = isUnasked && before === kindOf(reply) && controls()[focusedPlace];
    (same || screen.querySelector("main")).focus({ preventScroll: true });
  }
}

// The second click of a double one would land on the next screen, and so would one that was meant for the last.
screen.addEventListener(
  "click",
  (event) => {
    const isRepeat = event.detail > 1 && performance.now() < shownAt + DEAF;
    if (!event.target.closest("button") || !(isRepeat || performance.now() < deafUntil)) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

screen.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const question = event.submitter?.dataset.confirm;
  if (isPosting || (question && !confirm(question))) return;
  const values = {};
  for (const [name, value] of new FormData(form, event.submitter)) (values[name] ??= []).push(value);
  for (const field of all("fieldset", form)) values[field.name] = chosen(field).map((choice) => choice.value);
  typedAt = -Infinity;
  const isSetting = form.classList.contains("settings");
  send(form.dataset.action, values).then(() => {
    // An answer that was not saved must not look as if it were.
    if (form.isConnected && !form.querySelector("button.main")) for (const one of chosen(form)) one.ariaPressed = false;
    if (!isSetting || form.isConnected) return;
    for (const details of all("details")) details.open = false; // Its effect shows at the top.
    scrollTo(0, 0);
  });
});

screen.addEventListener("input", (event) => {
  if (event.target.type === "search") return search(event.target);
  drafts.set(nameOf(event.target), event.target.value);
  typedAt = performance.now();
});

addEventListener("pagehide", () => post("leave"));
document.addEventListener("visibilitychange", () => document.hidden || isPosting || send("look"));

// Choosing.

const fields = () => all("#choices fieldset");
const activeField = () => screen.querySelector("fieldset.active");
const choices = (field) => all(".choices button", field);
const chosen = (field) => all('[aria-pressed="true"]', field);

function activate(field) {
  for (const other of fields()) other.classList.toggle("active", other === field);
  (field.querySelector("input") ?? field).focus({ preventScroll: field === fields()[0] });
}

function choose(choice) {
  if (isPosting) return;
  const field = choice.closest("fieldset");
  const takesSeveral = "several" in field.dataset;
  if (!takesSeveral) for (const other of chosen(field)) other.ariaPressed = false;
  choice.ariaPressed = choice.ariaPressed !== "true";
  const box = field.querySelector("input");
  if (box) {
    box.value = "";
    search(box);
  }
  const unanswered = fields().find((one) => !chosen(one).length);
  const waitsForSave = field.form.querySelector("button.main");
  if (takesSeveral) activate(field);
  else if (unanswered) activate(unanswered);
  else if (waitsForSave) activate(fields()[fields().indexOf(field) + 1] ?? field);
  else field.form.requestSubmit();
}

screen.addEventListener("click", (event) => {
  const choice = event.target.closest(".choices button");
  if (choice) choose(choice);
});

screen.addEventListener("focusin", (event) => {
  const field = event.target.closest("fieldset");
  if (field) for (const other of fields()) other.classList.toggle("active", other === field);
});

// Searching.

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s_]+/g, " ").trim();

// Lower is better, and -1 is no match.
function rank(choice, query) {
  const name = plain(choice.value);
  const words = query.split(" ");
  return [
    () => name === query,
    () => name.startsWith(query),
    () => words.every((word) => ` ${name}`.includes(` ${word}`)),
    () => words.every((word) => name.includes(word)),
    () => words.every((word) => plain(choice.textContent).includes(word)),
  ].findIndex((holds) => holds());
}

function search(box) {
  const field = box.closest("fieldset");
  const query = plain(box.value);
  for (const choice of choices(field)) {
    const place = query ? rank(choice, query) : 0;
    choice.hidden = place < 0;
    choice.style.order = place;
  }
  field.querySelector(".no-match").hidden = matches(field).length > 0;
  point(field, query ? matches(field)[0] : undefined);
}

const matches = (field) =>
  choices(field)
    .filter((choice) => !choice.hidden)
    .sort((one, other) => one.style.order - other.style.order);

function point(field, choice) {
  field.querySelector(".pointed")?.classList.remove("pointed");
  choice?.classList.add("pointed");
  const list = field.querySelector(".choices");
  list.scrollTop = choice ? choice.offsetTop - (list.clientHeight - choice.offsetHeight) / 2 : 0;
}

// Keys.

// What a key does, if anything.
function meaning(event) {
  const { key, target } = event;
  const field = activeField();
  const box = target.type === "search" ? target : null;
  const pointed = field?.querySelector(".pointed");
  if (target.matches("textarea, input") && !box) return null;
  if (box && (key === "ArrowDown" || key === "ArrowUp")) {
    const list = matches(field);
    const next = list[list.indexOf(pointed) + (key === "ArrowDown" ? 1 : -1)];
    return () => next && point(field, next);
  }
  if (box && key === "Enter" && (pointed || box.value)) return () => pointed && choose(pointed);
  if (box?.value || (key === "Enter" && target.matches("button, a, summary") && !event.ctrlKey)) return null;

  const name = event.ctrlKey || event.metaKey ? `Ctrl+${key.length === 1 ? key.toUpperCase() : key}` : key;
  const shortcut = all("[data-shortcut]").find((one) => one.dataset.shortcut === name);
  if (shortcut) return () => shortcut.click();
  if (box && key === "Enter") return () => {}; // The form would be sent with no class.
  const choice = field && choices(field).find((one) => one.dataset.key === name.toLowerCase());
  return choice ? () => choose(choice) : null;
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey) return;
  const act = meaning(event);
  if (act) {
    event.preventDefault();
    const isHeld = event.repeat && !event.key.startsWith("Arrow");
    if (!isHeld && !isPosting && performance.now() >= deafUntil) act();
  } else if (event.key.length === 1 && event.key !== " " && !event.ctrlKey && !event.metaKey) {
    activeField()?.querySelector("input")?.focus(); // To type is to search, wherever the focus was.
  }
});

send("look");
