// The table of pairs. It reads its controls at each drawing, so that the two cannot disagree.
const pairsTable = (() => {
  const table = $("#pairs table"), listed = pairs.slice(0, data.listed), page = 200;
  const intervalText = (pair) => (pair.slope_low === null ? "" : `${numberText(pair.slope_low)} to ${numberText(pair.slope_high)}`);
  const numberColumn = (name) => (
    measures.includes(name) ? [{ name, look: "number", value: (pair) => pair[name], text: (pair) => measureText(pair, name) }] : []
  );
  const columns = [
    ...["cause", "effect"].map((end) => ({ name: end, value: (pair) => nodeName(pair[end]) })),
    { name: "status", value: (pair) => (data.via[pair.key] ? `${pair.status}, via ${data.via[pair.key]}` : pair.status || null) },
    ...["lag", "sign", "slope"].flatMap(numberColumn),
    ...numberColumn("slope_low").map((column) => ({ ...column, name: "interval", text: intervalText })),
    ...["strength", "score", "p_value", "q_value", "direction_probability", "stability"].flatMap(numberColumn),
  ];
  let most = page, order = null;

  // A whole name picks that series alone; anything else, the series whose names hold it.
  function named(end) {
    const wanted = $(`#${end}`).value.trim().toLowerCase(), plain = nodes.map((node) => nodeName(node).trim().toLowerCase());
    const whole = wanted && plain.includes(wanted);
    return plain.map((name) => (whole ? name === wanted : name.includes(wanted)));
  }

  // The rows that the names allow. A hidden driver's are what it acts on, and what it accounts for.
  function matching(node) {
    const [causes, effects] = [named("cause"), named("effect")];
    const isDriver = node !== null && node >= names.length;
    const touches = (pair) => pair.cause === node || pair.effect === node || (isDriver && data.via[pair.key]?.split(", ").includes(nodeName(node)));
    const narrowed = node !== null || $("#cause").value.trim() || $("#effect").value.trim();
    return [...listed, ...(narrowed ? driven : [])].filter((pair) => causes[pair.cause] && effects[pair.effect] && (node === null || touches(pair)));
  }

  function filterText(node) {
    const status = $("#status"), kind = status.selectedOptions[0].text;
    const typed = ["cause", "effect"].filter((end) => $(`#${end}`).value.trim()).map((end) => `${end} matching “${$(`#${end}`).value.trim()}”`);
    return [["links", "all"].includes(status.value) ? kind : `${kind} pairs`, ...(node === null ? [] : [`with ${nodeName(node)}`]), ...typed].join(", ");
  }

  function draw(rows = most) {
    const status = $("#status").value, node = $("#pairs .series").value ? Number($("#pairs .series").value) : null;
    const allowed = matching(node);
    const kept = allowed.filter((pair) => status === "all" || (status === "links" ? pair.selected : pair.status === status));
    if (order) kept.sort(order);
    const chosen = $(".chosen[data-key]")?.dataset.key;
    table.tBodies[0].replaceChildren(...kept.slice(0, rows).map((pair) => element(
      "tr", { ...("key" in pair ? { "data-key": pair.key } : { "data-node": pair.cause }), tabindex: 0, class: "key" in pair && String(pair.key) === chosen ? "chosen" : "" },
      ...columns.map((column) => element("td", { class: column.look ?? "" }, (column.text ?? column.value)(pair) ?? "")),
    )));
    const count = (number) => number.toLocaleString("en"), elsewhere = !kept.length && allowed.length > 0;
    $("#filter").textContent = `${filterText(node)}.`;
    $("#shown").textContent = kept.length
      ? `Showing ${count(Math.min(rows, kept.length))} of ${count(kept.length)}${node === null ? "" : ` with ${nodeName(node)}`}.`
      : elsewhere ? `None is under ${$("#status").selectedOptions[0].text}, but All pairs has ${count(allowed.length)}.` : "No pair on this page matches these names.";
    $("#more").hidden = kept.length <= rows;
    $("#widen").hidden = !elsewhere;
  }

  function restart() {
    most = page;
    draw();
    table.parentElement.scrollTop = 0;
  }

  table.tHead.rows[0].append(...columns.map((column) => (
    element("th", { class: column.look ?? "" }, element("button", { type: "button" }, column.name))
  )));
  sortOnClick(table, (column, direction) => {
    order = (a, b) => compareCells(columns[column].value(a), columns[column].value(b), direction);
    draw();
  });
  $("#widen").addEventListener("click", () => {
    $("#status").value = "all";
    $("#status").dispatchEvent(new Event("input"));
    $("#status").focus();
  });
  $("#more").addEventListener("click", () => {
    const next = most;
    most *= 3;
    draw();
    table.tBodies[0].rows[next].focus();
  });
  table.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.matches("tr") && target.click());
  return { draw, restart };
})();
