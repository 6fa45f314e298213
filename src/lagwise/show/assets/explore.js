const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const shortName = (series) => data.short[series];
let chosen = null;

function choosePair(pair) {
  chosen = pair;
  for (const part of all(".chosen[data-key]")) part.classList.remove("chosen");
  for (const part of all(`[data-key="${pair.key}"]`)) part.classList.add("chosen");
  showPair(pair);
}

// Fades all but one series' links; null brings the whole graph back.
function focusSeries(series) {
  const near = new Set([series]);
  for (const arrow of all(".arrow")) {
    const { cause, effect } = pairOf.get(Number(arrow.dataset.key));
    const touches = cause === series || effect === series;
    if (touches) near.add(cause).add(effect);
    arrow.classList.toggle("near", touches);
    arrow.classList.toggle("far", series !== null && !touches);
  }
  for (const node of all(".node")) {
    node.classList.toggle("far", series !== null && !near.has(Number(node.dataset.series)));
    node.classList.toggle("chosen", Number(node.dataset.series) === series);
  }
  $("#series").value = series ?? "";
  if (series === null) choosePair(chosen);
  else showSeries(series);
}

function setUpGraph() {
  for (const arrow of all(".arrow")) {
    const pair = pairOf.get(data.drawn[arrow.dataset.arrow]);
    arrow.dataset.key = pair.key;
    arrow.prepend(element("svg:title", {}, ...sentence(pair).map((part) => part.textContent ?? part)));
  }
  for (const finding of all("[data-row]")) finding.dataset.key = pairs[finding.dataset.row].key;
  names.forEach((_, series) => $("#series").append(new Option(shortName(series), series)));
  $("#series").addEventListener("change", ({ target }) => focusSeries(target.value ? Number(target.value) : null));
  $("#graph svg").addEventListener("click", ({ target }) => {
    const node = target.closest(".node");
    if (node) focusSeries(node.classList.contains("chosen") ? null : Number(node.dataset.series));
    else if (!target.closest(".arrow")) focusSeries(null);
  });
}

function drawMatrix() {
  const series = data.matrix;
  const cell = Math.min(Math.max(Math.floor(680 / series.length), 11), 44);
  const range = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
  const [lowest, highest] = range(pairs.filter((pair) => !pair.selected).map((pair) => pair.score));
  const [, strongest] = range(pairs.filter((pair) => pair.selected).map((pair) => pair.strength ?? 0));

  function square(cause, effect) {
    const pair = pairOf.get(cause * names.length + effect);
    if (!pair) return element("td", { class: "unexamined" });
    const made = element("td", { "data-key": pair.key, title: `${shortName(cause)} → ${shortName(effect)}` });
    if (pair.selected) {
      made.className = verbOf(pair);
      const share = pair.strength == null ? 1 : pair.strength / strongest || 0;
      made.style.background = `color-mix(in srgb, var(--tone) ${60 + 40 * share}%, white)`;
      if (cell >= 24 && pair.lag != null) made.append(pair.lag);
    } else {
      made.style.background = `hsl(225 14% ${97 - 13 * ((pair.score - lowest) / (highest - lowest) || 0)}%)`;
    }
    return made;
  }

  const heading = (k) => element("th", { title: names[k] }, element("span", {}, shortName(k)));
  const row = (cause) => element("tr", {}, heading(cause), ...series.map((effect) => square(cause, effect)));
  const table = $("#matrix table");
  table.style.cssText = `--cell: ${cell}px; --type: ${Math.min(cell - 1, 13)}px`;
  table.append(
    element("thead", {}, element("tr", {}, element("th"), ...series.map(heading))),
    element("tbody", {}, ...series.map(row)),
  );
  if (series.length > 60) $("#matrix .aside").append(" Scroll within the matrix to see all of it.");
  if (cell >= 24 && pairs.some((pair) => pair.selected && pair.lag != null)) {
    $("#matrix .aside").append(" A link's number is its lag.");
  }
}

function setUpTable() {
  const page = 200;
  const columns = [
    ...["cause", "effect"].map((end) => ({ name: end, value: (pair) => names[pair[end]] })),
    { name: "link", value: (pair) => (pair.selected ? "yes" : "no") },
    ...measures.map((name) => ({
      name: measureName(name), look: "number", value: (pair) => pair[name], text: (pair) => measureText(pair, name),
    })),
  ];
  const table = $("#pairs table"), listed = pairs.slice(0, data.listed);
  let most = page;

  function draw() {
    const wanted = $("#search").value.toLowerCase(), linksOnly = $("#links-only").checked;
    const matches = names.map((name) => name.toLowerCase().includes(wanted));
    const kept = listed.filter((pair) => (pair.selected || !linksOnly) && (matches[pair.cause] || matches[pair.effect]));
    table.tBodies[0].replaceChildren(...kept.slice(0, most).map((pair) => element(
      "tr", { "data-key": pair.key, tabindex: 0, class: pair === chosen ? "chosen" : "" },
      ...columns.map((column) => element("td", { class: column.look ?? "" }, (column.text ?? column.value)(pair))),
    )));
    $("#shown").textContent = `Showing ${Math.min(most, kept.length).toLocaleString("en")} of ${kept.length.toLocaleString("en")}.`;
    $("#more").hidden = kept.length <= most;
  }

  table.tHead.rows[0].append(...columns.map((column) => (
    element("th", { class: column.look ?? "" }, element("button", { type: "button" }, column.name))
  )));
  sortOnClick(table, (column, direction) => {
    listed.sort((a, b) => compareCells(columns[column].value(a), columns[column].value(b), direction));
    draw();
  });
  for (const control of [$("#search"), $("#links-only")]) control.addEventListener("input", draw);
  $("#more").addEventListener("click", () => { most *= 3; draw(); });
  table.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.dataset.key && target.click());
  draw();
}

document.addEventListener("click", ({ target }) => {
  const part = target.closest("[data-key]");
  if (!part) return;
  choosePair(pairOf.get(Number(part.dataset.key)));
  const { top, bottom } = panel.getBoundingClientRect();
  if (bottom < 120 || top > innerHeight - 120) panel.scrollIntoView({ behavior: "smooth", block: "nearest" });
});

setUpGraph();
drawMatrix();
setUpTable();
choosePair(pairs[0]);
all(".gallery").forEach((gallery, k) => gallery.append(...data.galleries[k].map((chart) => drawChart(chart, data.palette))));
