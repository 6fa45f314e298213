function drawMatrix() {
  const series = data.matrix;
  const cell = Math.min(Math.max(Math.floor(680 / series.length), 11), 44);
  const range = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
  const [lowest, highest] = range(pairs.filter((pair) => !pair.selected).map((pair) => pair.score));
  const [, strongest] = range(pairs.filter((pair) => pair.selected).map((pair) => pair.strength ?? 0));

  function square(cause, effect) {
    const pair = pairAt(cause, effect);
    if (!pair) return element("td", { class: "unexamined" });
    const made = element("td", { "data-key": pair.key, title: `${shortName(cause)} → ${shortName(effect)}` });
    if (pair.selected) {
      made.className = verbOf(pair);
      const share = pair.strength == null ? 1 : pair.strength / strongest || 0;
      made.style.background = `color-mix(in srgb, var(--tone) ${60 + 40 * share}%, white)`;
      if (cell >= 24 && pair.lag != null) made.append(pair.lag);
    } else if (pair.status === "undirected") {
      made.className = "undirected";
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
  // On paper it must fit 680 px, with its names.
  const longest = Math.max(...series.map((k) => shortName(k).length));
  table.style.setProperty("--print-zoom", Math.min(1, 680 / (cell * series.length + 8 * longest + 12)));
  if (series.length > 60) $("#matrix .aside").append(element("span", { class: "on-screen" }, " Scroll within the matrix to see all of it."));
  if (cell >= 24 && pairs.some((pair) => pair.selected && pair.lag != null)) {
    $("#matrix .aside").append(" A link's number is its lag.");
  }
}
