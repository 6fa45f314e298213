const panel = $("#panel");

// `back` is the node whose list the reader can return to.
function fillPanel(back, title, ...body) {
  const button = (kind, text) => element("button", { type: "button", class: kind }, text);
  const steps = back === null ? [] : [button("back", `← ${shortName(back)}`)];
  panel.replaceChildren(element("nav", {}, ...steps, button("close", "Close")), element("h2", { tabindex: -1 }, title), ...body);
  panel.scrollTop = 0;
}

function showPair(pair, back) {
  const finding = findingOf(pair);
  // A finding gives its own evidence.
  const figures = ["strength", "score", ...(finding.remarks.length ? [] : ["p_value", "q_value", "direction_probability"]), "stability"]
    .filter((name) => pair[name] != null)
    .map((name) => element("div", { title: data.terms[name] }, element("dt", {}, name), element("dd", {}, measureText(pair, name))));
  fillPanel(back, sentence(finding), ...smallPrint(finding), ...chartsOf(finding, verbOf(pair)), element("dl", { class: "figures" }, ...figures));
}

const entry = (finding, target) => element("li", {}, element("button", { type: "button", ...target }, sentence(finding), ...smallPrint(finding)));

function showDriver(node) {
  const rows = driven.filter((pair) => pair.cause === node).map((pair) => (
    entry({ parts: [[verbOf(pair), verbOf(pair)], [" "], [names[pair.effect], "name"]], remarks: [], doubts: [] }, { "data-node": pair.effect })
  ));
  fillPanel(
    null, element("span", {}, element("span", { class: "name" }, nodeName(node)), ", which is not in the table"), ...chartsOf(driverAt(node)),
    element("h3", {}, `Its ${rows.length} series, strongest first`), element("ul", { class: "findings" }, ...rows),
  );
}

function showSeries(series) {
  const entries = (kept) => kept.map((pair) => entry(findingOf(pair), { "data-key": pair.key }));
  const into = pairs.filter((pair) => pair.effect === series), from = pairs.filter((pair) => pair.cause === series);
  const partners = Object.keys(data.undirected)
    .map((key) => [Math.floor(key / names.length), key % names.length])
    .filter((ends) => ends.includes(series))
    .map((ends) => entry(data.undirected[ends[0] * names.length + ends[1]], { "data-key": undirectedPair(...ends)?.key }));
  const drivers = driven.filter((pair) => pair.effect === series).map((pair) => entry(findingOf(pair), { "data-node": pair.cause }));
  const none = data.complete ? "None was found." : "None is on this page; see links.csv.";
  const noEffect = !from.length && data.complete ? "Not examined." : data.examined.length < names.length ? "None was found among the targets." : none;
  const lists = [
    ["Its causes", [...entries(into.filter((pair) => pair.selected)), ...drivers], data.examined.includes(series) ? none : "Not examined: it was not a target."],
    ["Linked, but which drives which cannot be told", partners],
    ["Its effects", entries(from.filter((pair) => pair.selected)), noEffect],
    ["Not among its direct causes", entries(into.filter((pair) => ["indirect", "shared-driver", "reverse", "faint"].includes(pair.status)))],
  ];
  fillPanel(null, element("span", { class: "name" }, names[series]), ...lists.flatMap(([title, items, empty]) => {
    if (items.length) return [element("h3", {}, title), element("ul", { class: "findings" }, ...items)];
    return empty ? [element("h3", {}, title), element("p", { class: "aside" }, empty)] : [];
  }));
}
