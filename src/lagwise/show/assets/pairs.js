// The table of pairs. It reads its controls at each drawing, so that the two cannot disagree.
const pairsTable = (() => {
  const table = $("#pairs table"), listed = pairs.slice(0, data.listed), page = 200;
  const intervalText = (pair) => (pair.slope_low === null ? "" : `${numberText(pair.slope_low)} to ${numberText(pair.slope_high)}`);
  const numberColumn = (name) => (
    measures.includes(name) ? [{ name, look: "number", value: (pair) => pair[name], text: (pair) => measureText(pair, name) }] : []
  );
  const columns = [
    ...["cause", "effect"].map((end) => ({ name: end, value: (pair) => names[pair[end]] })),
    { name: "status", value: (pair) => (data.via[pair.key] ? `${pair.status}, via ${data.via[pair.key]}` : pair.status || null) },
    ...["lag", "sign", "slope"].flatMap(numberColumn),
    ...numberColumn("slope_low").map((column) => ({ ...column, name: "interval", text: intervalText })),
    ...["strength", "score", "p_value", "q_value", "direction_probability", "stability"].flatMap(numberColumn),
  ];
  let most = page;

  // A whole name picks that series alone; anything else, the series whose names hold it.
  function named(end) {
    const wanted = $(`#${end}`).value.trim().toLowerCase(), plain = names.map((name) => name.trim().toLowerCase());
    const whole = wanted && plain.includes(wanted);
    return plain.map((name) => (whole ? name === wanted : name.includes(wanted)));
  }

  function draw(rows = most) {
    const [causes, effects, status] = [named("cause"), named("effect"), $("#status").value];
    const node = $("#pairs .series").value, series = node && Number(node) < names.length ? Number(node) : null;
    const kept = listed.filter((pair) => (
      (status === "all" || (status === "links" ? pair.selected : pair.status === status))
      && causes[pair.cause] && effects[pair.effect]
      && (series === null || pair.cause === series || pair.effect === series)
    ));
    const chosen = $(".chosen[data-key]")?.dataset.key;
    table.tBodies[0].replaceChildren(...kept.slice(0, rows).map((pair) => element(
      "tr", { "data-key": pair.key, tabindex: 0, class: String(pair.key) === chosen ? "chosen" : "" },
      ...columns.map((column) => element("td", { class: column.look ?? "" }, (column.text ?? column.value)(pair) ?? "")),
    )));
    const count = (number) => number.toLocaleString("en");
    $("#shown").textContent = `Showing ${count(Math.min(rows, kept.length))} of ${count(kept.length)}${series === null ? "" : ` with ${names[series]}`}.`;
    $("#more").hidden = kept.length <= rows;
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
    listed.sort((a, b) => compareCells(columns[column].value(a), columns[column].value(b), direction));
    draw();
  });
  for (const control of all("#cause, #effect, #status")) control.addEventListener("input", restart);
  $("#more").addEventListener("click", () => {
    const next = most;
    most *= 3;
    draw();
    table.tBodies[0].rows[next].focus();
  });
  table.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.dataset.key && target.click());
  return { draw, restart };
})();
