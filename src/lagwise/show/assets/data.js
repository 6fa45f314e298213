const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

// Made by report.py. A node is a series' position or, past those, a hidden driver's.
const data = JSON.parse($("#data").textContent);
const names = data.names;
const measures = Object.keys(data.measures);
const pairs = data.pairs.key.map((key, row) => ({
  key,
  cause: Math.floor(key / names.length),
  effect: key % names.length,
  selected: data.pairs.selected[row] === 1,
  status: data.statuses[data.pairs.status[row]],
  ...Object.fromEntries(measures.map((name) => [name, data.measures[name][row]])),
}));
const pairOf = new Map(pairs.map((pair) => [pair.key, pair]));
const pairAt = (cause, effect) => pairOf.get(cause * names.length + effect);
const driverAt = (node) => data.hidden[node - names.length];
const shortName = (node) => data.short[node] ?? driverAt(node).name;
const nodeName = (node) => names[node] ?? driverAt(node).name;
const nodes = Array.from({ length: names.length + data.hidden.length }, (_, node) => node);
const isUnsigned = (pair) => !pair.sign || (pair.slope_low < 0 && pair.slope_high > 0);
const verbOf = (pair) => (isUnsigned(pair) ? "affects" : pair.sign > 0 ? "raises" : "lowers");

// What the hidden drivers act on, in the form of pairs.
const driven = data.hidden.flatMap((driver, k) => driver.series.map((effect, row) => ({
  ...Object.fromEntries(measures.map((name) => [name, null])),
  cause: names.length + k, effect, selected: true, status: "hidden driver",
  lag: driver.lag[row], sign: driver.sign[row], strength: driver.strength[row],
})));

function measureText(pair, name) {
  if (name === "sign") return pair.sign > 0 ? "+" : pair.sign < 0 ? "−" : "";
  return numberText(pair[name]);
}

// The pair that stands for an undirected link: one of its two ways that was examined and is no link.
function undirectedPair(first, second) {
  const ways = [pairAt(first, second), pairAt(second, first)].filter(Boolean);
  return ways.find((pair) => !pair.selected) ?? ways[0];
}

// What is said of a pair. Python words the findings; this covers the pairs that it left out.
function findingOf(pair) {
  const undirected = data.undirected[pair.key] ?? data.undirected[pair.effect * names.length + pair.cause];
  const said = data.said[pair.key] ?? (pair.selected ? null : undirected);
  if (said) return said;
  const [cause, effect] = [pair.cause, pair.effect].map((node) => [nodeName(node), "name"]);
  const verb = verbOf(pair), via = data.via[pair.key] ? `, by way of ${data.via[pair.key]}` : "";
  const isHidden = pair.cause >= names.length;
  const parts = pair.selected
    ? [cause, [isHidden ? ", which is not in the table, " : " "], [verb, verb], [" "], effect, [pair.status === "required" ? " (a required link)." : "."]]
    : [["No link was found from "], cause, [" to "], effect, [pair.status ? `: the pair is ${pair.status}${via}.` : "."]];
  return { parts, remarks: pair.selected && !isHidden ? ["This page has charts for the strongest links only."] : [], doubts: [] };
}

function sentence(finding) {
  return element("span", { class: "sentence" }, ...finding.parts.map(([words, role]) => (role ? element("span", { class: role }, words) : words)));
}

function smallPrint(finding) {
  const remarks = finding.remarks.length ? [element("small", {}, finding.remarks.join(" "))] : [];
  return [...remarks, ...finding.doubts.map((doubt) => element("small", { class: "doubt" }, `Doubt: ${doubt}`))];
}

function chartsOf(finding, verb = "affects") {
  return (finding.charts ?? []).map((chart) => drawChart(chart, [`var(--${verb.replace("affects", "unsigned")})`]));
}
