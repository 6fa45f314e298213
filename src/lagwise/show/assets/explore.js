const MOST_PRINTED = 60;
// The node in focus, where its list was left, and the part of the page that opened the panel.
let focused = null, left = null, opener = null;
// The pair that the reader chose.
let picked = null;
// On a narrow screen the panel is a sheet, which covers part of the page.
const isSheet = () => getComputedStyle(panel).position === "fixed";

function mark(key) {
  for (const part of all(".chosen[data-key]")) part.classList.remove("chosen");
  for (const part of all(`[data-key="${key}"]`)) part.classList.add("chosen");
}

// Fades all but one node's edges, and filters the table; null brings everything back.
function focusOn(node) {
  const near = new Set([node]);
  for (const arrow of all(".arrow")) {
    const ends = [arrow.dataset.source, arrow.dataset.target].map(Number), touches = ends.includes(node);
    if (touches) near.add(ends[0]).add(ends[1]);
    arrow.classList.toggle("near", touches);
    arrow.classList.toggle("far", node !== null && !touches);
  }
  for (const part of all(".node")) {
    part.classList.toggle("far", node !== null && !near.has(Number(part.dataset.node)));
    part.classList.toggle("chosen", Number(part.dataset.node) === node);
  }
  for (const choice of all(".series")) choice.value = node ?? "";
  [focused, left] = [node, null];
  pairsTable.restart();
}

function choosePair(pair) {
  if (focused !== null && focused !== pair.cause && focused !== pair.effect) focusOn(null);
  mark(pair.key);
  showPair(pair, focused);
  picked = pair.key;
}

function chooseNode(node) {
  mark(null);
  focusOn(node);
  if (node === null) choosePair(pairs[0]);
  else if (node < names.length) showSeries(node);
  else showDriver(node);
  picked = null;
  panel.classList.toggle("open", node !== null);
}

function goBack() {
  mark(null);
  (focused < names.length ? showSeries : showDriver)(focused);
  picked = null;
  remember(true);
  panel.scrollTop = left?.scroll ?? 0;
  (panel.querySelector(`[data-key="${left?.key}"]`) ?? panel.querySelector("h2")).focus({ preventScroll: true });
}

function closePanel() {
  panel.classList.remove("open");
  remember(false);
  if (panel.contains(document.activeElement)) opener?.focus({ preventScroll: true });
}

// After each choice. What was pressed may be gone now, or lie under the sheet.
function chosen(wasInPanel = false) {
  remember(true);
  if (wasInPanel || (isSheet() && panel.matches(".open"))) panel.querySelector(".back, h2").focus({ preventScroll: true });
}

function findSeries({ target }) {
  const wanted = target.value.trim().toLowerCase(), plain = nodes.map((node) => nodeName(node).toLowerCase());
  const node = plain.includes(wanted) ? plain.indexOf(wanted) : plain.findIndex((name) => name.includes(wanted));
  target.setCustomValidity(node < 0 ? "No series has that in its name." : "");
  if (node < 0) return target.reportValidity();
  opener = target;
  chooseNode(wanted ? node : null);
  chosen();
}

function onClick({ target }) {
  if (target.closest("#panel .back")) return goBack();
  if (target.closest("#panel .close")) return closePanel();
  const part = target.closest("[data-key], [data-node]");
  if (!part) {
    if (!target.closest("#graph svg") || focused === null) return;
    chooseNode(null);
    return chosen();
  }
  const inPanel = panel.contains(part);
  if (inPanel) left = { key: part.dataset.key, scroll: panel.scrollTop };
  else opener = part;
  if (part.dataset.key) {
    const pair = pairOf.get(Number(part.dataset.key));
    // A very large result has more pairs than the page holds.
    if (!pair) return;
    choosePair(pair);
    panel.classList.add("open");
  } else {
    chooseNode(part.matches(".node.chosen") ? null : Number(part.dataset.node));
  }
  chosen(inPanel);
}

function setUpGraph() {
  for (const arrow of all(".arrow")) {
    const { kind } = arrow.dataset, ends = [arrow.dataset.source, arrow.dataset.target].map(Number);
    const pair = kind === "hidden" ? null : kind === "undirected" ? undirectedPair(...ends) : pairAt(...ends);
    Object.assign(arrow.dataset, pair ? { key: pair.key } : { node: ends[0] });
    if (pair) arrow.prepend(element("svg:title", {}, sentence(findingOf(pair)).textContent));
  }
  for (const button of all("#undirected [data-key]")) {
    const key = Number(button.dataset.key);
    button.dataset.key = undirectedPair(Math.floor(key / names.length), key % names.length)?.key ?? key;
  }
  for (const choice of all(".series")) {
    for (const node of nodes) choice.append(new Option(shortName(node), node));
    choice.addEventListener("change", () => {
      opener = choice;
      chooseNode(choice.value ? Number(choice.value) : null);
      chosen();
    });
  }
  for (const frame of all("#graph .wide")) frame.scrollLeft = (frame.scrollWidth - frame.clientWidth) / 2;
}

// Paper has nothing to click, so it gets the links' charts, the whole table and the folded findings.
function preparePrint() {
  const links = pairs.filter((pair) => pair.selected && findingOf(pair).charts?.length);
  const shown = [...links.slice(0, MOST_PRINTED).map((pair) => [findingOf(pair), verbOf(pair)]), ...data.hidden.map((driver) => [driver, undefined, driver.series])];
  $("#printed div").replaceChildren(...shown.map(([finding, verb, series]) => element(
    "article", {}, element("h3", {}, sentence(finding)),
    ...(series ? [element("small", {}, `Its series, strongest first: ${series.map(nodeName).join(", ")}.`)] : []),
    element("div", { class: "gallery" }, ...chartsOf(finding, verb)),
  )));
  $("#printed > .aside").textContent = links.length > MOST_PRINTED ? `These are the strongest ${MOST_PRINTED} links.` : "";
  $("#printed").hidden = !shown.length;
  // Faint pairs are many, and all have the same reason.
  for (const part of all("#findings div:not(#faint) > details:not([open])")) Object.assign(part, { open: true, className: "unfolded" });
  pairsTable.draw(Infinity);
}

function endPrint() {
  $("#printed").hidden = true;
  for (const part of all(".unfolded")) Object.assign(part, { open: false, className: "" });
  pairsTable.draw();
}

setUpGraph();
drawMatrix();
setUpHistory();
$("#series-names")?.append(...nodes.map((node) => new Option("", nodeName(node))));
$("#finder")?.addEventListener("change", findSeries);
all(".gallery").forEach((gallery, k) => gallery.append(...data.galleries[k].map((chart) => drawChart(chart, data.palette))));
document.addEventListener("click", onClick);
document.addEventListener("keydown", ({ key }) => key === "Escape" && closePanel());
document.addEventListener("focusin", ({ target }) => isSheet() && panel.matches(".open") && !panel.contains(target) && closePanel());
addEventListener("beforeprint", preparePrint);
addEventListener("afterprint", endPrint);
