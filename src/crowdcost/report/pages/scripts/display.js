// Puts an answer into the page. Text goes into text nodes, never into markup, so a user's text stays text.

const optionRows = document.querySelector("#options");
const optionRow = optionRows.rows[0].cloneNode(true);

function showAdvice(advice, figures) {
  const { nearest } = advice;
  const variables = adviceVariables(advice, figures);
  const recommended = nearest.verdict === "reaches";
  say(document, variables);
  if (!model.pilots) document.querySelector("#once .verdict").className = `verdict ${nearest.verdict}`;
  const rows = advice.options.map((option) => {
    const row = optionRow.cloneNode(true);
    row.className = option.verdict + (recommended && option === nearest ? " marked" : "");
    say(row, optionVariables(option, figures));
    return row;
  });
  optionRows.replaceChildren(...rows);
  const steps = (recommended ? nearest.purchase.steps : []).map(([action, command]) => {
    const line = command ? [element("pre", element("code", ...words(fill(command, variables))))] : [];
    return element("li", fill(action, variables), ...line);
  });
  document.querySelector("#steps")?.replaceChildren(...steps);
  moveMarks(advice, figures, variables);
}

function say(root, variables) {
  for (const place of root.querySelectorAll("[data-says]")) {
    const text = phrase(place.dataset.says, variables);
    place.replaceChildren(...words(place.localName === "code" ? text : text.replace(/^./, (a) => a.toUpperCase())));
    place.normalize();
  }
}

/** Lines break between words, and not at the hyphen of a flag or a range. */
function words(text) {
  const unbroken = (word) => Object.assign(element("span", word), { className: "word" });
  return text.split(/( )/).map((word) => (word.includes("-") ? unbroken(word) : word));
}

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  made.normalize();
  return made;
}

/** The lines of a chart hold for any target or budget, so only its marks move. */
function moveMarks({ options, nearest }, figures, variables) {
  const marks = (name) => document.querySelectorAll(`[data-mark="${name}"]`);
  const point = ({ cost, error, high }) => ({ x: cost, y: model.by_budget ? error : high });
  for (const goal of marks(model.by_budget ? "budget" : "target")) {
    move(goal, { x: figures.budget, y: figures.target_error });
    goal.querySelector("text").textContent = phrase("goal_line", variables);
  }
  const [ring] = marks("nearest");
  move(ring, point(nearest));
  ring.querySelector("text").textContent = phrase("callout", variables);
  for (const option of options) {
    for (const dot of marks(option.purchase.variables.strategy_name)) {
      move(dot, point(option));
      if (option === nearest) ring.firstElementChild.replaceWith(dot.firstElementChild.cloneNode());
    }
  }
}

function move(mark, { x, y }) {
  const frame = JSON.parse(mark.closest(".chart").dataset.frame);
  const along = (value, [low, high, log]) =>
    100 * (log ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low));
  const [left, up] = [x === undefined ? 0 : along(x, frame.x), y === undefined ? 100 : along(y, frame.y)];
  const within = [left, up].every((place) => place > -0.01 && place < 100.01);
  mark.classList.toggle("off", !within);
  if (!within) return;
  mark.classList.toggle("left", left < frame.edges.left);
  mark.classList.toggle("right", left > frame.edges.right);
  mark.classList.toggle("low", up < frame.edges.low);
  mark.setAttribute("x", `${left.toFixed(2)}%`);
  mark.setAttribute("y", `${(100 - up).toFixed(2)}%`);
}
