const data = JSON.parse(document.getElementById("data").textContent);
const names = data.names;
const measures = Object.keys(data.pairs).filter((name) => name !== "key" && name !== "selected");
const pairs = data.pairs.key.map((key, row) => ({
  key,
  cause: Math.floor(key / names.length),
  effect: key % names.length,
  selected: data.pairs.selected[row] === 1,
  ...Object.fromEntries(measures.map((name) => [name, data.pairs[name][row]])),
}));
const pairOf = new Map(pairs.map((pair) => [pair.key, pair]));
const panel = document.getElementById("panel");

const verbOf = (pair) => (pair.sign > 0 ? "raises" : pair.sign < 0 ? "lowers" : "affects");
const measureName = (name) => name.replace("_", "-");

function measureText(pair, name) {
  if (name === "sign") return pair.sign > 0 ? "+" : pair.sign < 0 ? "−" : "";
  return numberText(pair[name]);
}

function sentence(pair) {
  const [cause, effect] = [pair.cause, pair.effect].map((series) => element("b", {}, names[series]));
  if (!pair.selected) return ["No link was found from ", cause, " to ", effect, "."];
  const verb = element("span", { class: `verb ${verbOf(pair)}` }, verbOf(pair));
  const when = data.links[pair.key]?.when;
  return [cause, " ", verb, " ", effect, when ? ` ${when}.` : "."];
}

function showPair(pair) {
  const facts = measures
    .filter((name) => name !== "sign" && pair[name] !== null)
    .flatMap((name) => [element("dt", {}, measureName(name)), element("dd", {}, measureText(pair, name))]);
  const link = data.links[pair.key];
  const charts = (link?.charts ?? []).map((chart) => drawChart(chart, [`var(--${verbOf(pair).replace("affects", "unsigned")})`]));
  panel.replaceChildren(element("h2", {}, ...sentence(pair)), element("dl", {}, ...facts), ...charts);
  if (pair.selected && !charts.length) {
    const why = link ? "This method gives no lag profile or response curve for it." : "This page has charts for the strongest links only.";
    panel.append(element("p", { class: "aside" }, why));
  }
}

function showSeries(series) {
  panel.replaceChildren(element("h2", {}, element("b", {}, names[series])));
  for (const [title, end] of [["Its causes", "effect"], ["Its effects", "cause"]]) {
    const items = pairs
      .filter((pair) => pair.selected && pair[end] === series)
      .map((pair) => element("li", {}, element("button", { type: "button", "data-key": pair.key }, ...sentence(pair))));
    const none = data.complete ? "None was found." : "None is on this page; see links.csv.";
    panel.append(element("h3", {}, title), items.length ? element("ul", {}, ...items) : element("p", { class: "aside" }, none));
  }
}
