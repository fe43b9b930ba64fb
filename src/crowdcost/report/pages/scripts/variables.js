// Fills Python's phrases. Of the variables in text/plan_variables.py, those that hold a reader's figures are made here.

function phrase(name, variables) {
  if (name in variables) return variables[name];
  const holds = ([wanted]) => Object.entries(wanted).every(([variable, value]) => variables[variable] === value);
  return fill(model.phrases[name]?.find(holds)?.[1] ?? "", variables);
}

function fill(template, variables) {
  return template.replace(/\{(\w+)\}/g, (_, name) => phrase(name, variables));
}

function figureVariables(figures) {
  const target = significant(figures.target_error ?? 0, 12, model.in_percent ? "percent" : "decimal");
  const given = Object.entries(figures).map(([name, value]) => [`given_${name}`, significant(value ?? 0, 17)]);
  return {
    ...model.variables,
    ...Object.fromEntries(given),
    paid_price: significant((figures.price ?? 1) * model.with_fee, 12),
    budget: money(figures.budget ?? 0),
    price: money(figures.price ?? 0),
    expert_price: money(figures.expert_price ?? 0),
    target,
    exact_target: target,
    has_target: figures.target_error > 0,
    experts_priced: figures.expert_price !== null,
  };
}

function optionVariables({ purchase, experts, error, low, high, cost, verdict }, figures) {
  return {
    ...figureVariables(figures),
    ...model.shares[experts],
    ...purchase.variables,
    estimate: purchase.variables.estimate ?? estimate(error, low, high),
    verdict,
    cost: money(cost),
    crowd_bill: money(costOf(purchase.units, 0, figures)),
    expert_bill: money(costOf(0, experts, figures)),
  };
}

function adviceVariables({ options, nearest, alone }, figures) {
  const ofAlone = Object.entries(optionVariables(alone, figures)).map(([name, value]) => [`alone_${name}`, value]);
  const pilot = model.pilots?.find(({ least_error }) => least_error <= (figures.target_error || alone.error));
  const untried = options.every(({ purchase }) => purchase.strategy !== "expert");
  return {
    ...optionVariables(nearest, figures),
    ...Object.fromEntries(ofAlone),
    ...riskVariables(nearest, figures),
    ...(pilot && { ...pilot.variables, pilot_cost: money(costOf(pilot.labels, pilot.gold, figures)) }),
    untried_experts: untried && model.expert_error < figures.target_error,
  };
}

/** Looks the option up in the table of risks in plan_model.py. */
function riskVariables({ purchase, experts }, { target_error = 0 }) {
  const [, risks = []] = purchase.risks.findLast(([fewest]) => fewest <= experts) ?? [];
  const [, rare, rare_error] = risks.find(([least]) => least <= target_error) ?? [];
  return { ...model.rare_classes[rare], rare_error };
}

function estimate(rate, low, high) {
  if (!model.in_percent) {
    return significant(rate, 3) + (low === high ? "" : ` (${significant(low, 3)}-${significant(high, 3)})`);
  }
  const centre = rate === 0 || rate === 1 ? `${100 * rate}%` : rate < 0.0005 ? "<0.1%" : `${points(rate)}%`;
  return low === high ? centre : `${centre} (${points(low)}-${points(high)}%)`;
}

/** As in Python, the binary value is rounded, and an exact tie goes to the even digit. */
function points(rate) {
  const oneDigit = { minimumFractionDigits: 1, maximumFractionDigits: 1 };
  return Number.isInteger(4 * (100 * rate)) ? formatted(100 * rate, oneDigit) : (100 * rate).toFixed(1);
}

function money(amount) {
  const decimals = amount >= 100 || Number.isInteger(amount) ? 0 : 2;
  const tiny = amount < 1 && amount !== Number(amount.toFixed(2));
  const [before, after] = model.currency_signs;
  const places = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return before + (tiny ? significant(amount, 3) : formatted(amount, places)) + after;
}

function significant(number, digits, style = "decimal") {
  return formatted(number, { maximumSignificantDigits: digits, useGrouping: false, style });
}

function formatted(number, settings) {
  return new Intl.NumberFormat("en-US", { roundingMode: "halfEven", ...settings }).format(number);
}
