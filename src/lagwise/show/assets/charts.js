// Text only ever enters the page as a text node, so no name can become markup.
function element(tag, attributes = {}, ...children) {
  const made = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function numberText(value, digits = 3) {
  if (value === null) return "";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e9)) return value.toExponential(digits - 2);
  return String(size >= 100 ? Math.round(value) : Number(value.toPrecision(digits)));
}

// About four round values between low and high.
function roundTicks(low, high, whole) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 4));
  const round = power * [1, 2, 5, 10].find((times) => (high - low) / (times * power) <= 6);
  const step = whole ? Math.max(round, 1) : round;
  const first = Math.ceil(low / step);
  const count = Math.min(Math.floor(high / step) - first + 1, 8);
  return Array.from({ length: count }, (_, k) => Number(((first + k) * step).toPrecision(14)));
}

function logTicks(low, high) {
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) {
    for (const times of high / low > 300 ? [1] : [1, 2, 5]) ticks.push(Number(`${times}e${power}`));
  }
  const inside = ticks.filter((tick) => tick >= low && tick <= high);
  return inside.length > 1 ? inside.filter((_, k) => k % Math.ceil(inside.length / 7) === 0) : roundTicks(low, high);
}

function axis(values, from, to, { log = false, whole = false, margin = 0 }) {
  let low = Math.min(...values), high = Math.max(...values);
  if (low === high) [low, high] = log ? [low / 2, high * 2] : [low - 1, high + 1];
  const spare = margin * (high - low);
  [low, high] = [low === 0 ? 0 : low - spare, high + spare];
  const warp = log ? Math.log : (value) => value;
  return {
    place: (value) => from + (to - from) * (warp(value) - warp(low)) / (warp(high) - warp(low)),
    ticks: log ? logTicks(low, high) : roundTicks(low, high, whole),
  };
}

function tickText(value) {
  const plain = String(value), scientific = value.toExponential().replace("+", "");
  return (plain.length > 6 && scientific.length < plain.length ? scientific : plain).replace(/^-/, "−");
}

// A chart made by charts.py: lines, steps, or bars over the lags from 1 to chart.bars.
function drawChart(chart, palette) {
  const [width, height, right, top, bottom] = [314, 150, 304, 8, 114];
  const svg = element("svg:svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": chart.title });
  const figure = element("figure", {}, element("figcaption", {}, chart.title), svg);
  if (!chart.lines.length) return figure;
  const add = (tag, attributes, ...children) => svg.append(element(`svg:${tag}`, attributes, ...children));
  const xs = chart.lines.flatMap((line) => line.x), ys = chart.lines.flatMap((line) => line.y);
  const y = axis(chart.bars || chart.steps ? [0, ...ys] : ys, bottom, top, { whole: chart.steps, margin: 0.06 });
  const yTicks = chart.bars && !chart.y ? [] : y.ticks;
  const left = (chart.y ? 26 : 8) + 6.5 * Math.max(0, ...yTicks.map((tick) => tickText(tick).length));
  const span = chart.bars ? [Math.min(1, ...xs) - 0.6, chart.bars + 0.6] : xs;
  const x = axis(span, left, right, { log: chart.log, whole: xs.every(Number.isInteger) });
  if (chart.bars <= 12) x.ticks = Array.from({ length: chart.bars }, (_, k) => k + 1);

  for (const tick of yTicks) {
    add("path", { d: `M${left},${y.place(tick)}H${right}`, stroke: tick ? "#eceef2" : "#c9cdd8" });
    add("text", { x: left - 5, y: y.place(tick) + 4, "text-anchor": "end" }, tickText(tick));
  }
  const crowded = x.ticks.reduce((sum, tick) => sum + 7 * tickText(tick).length + 6, 0) > right - left;
  for (const tick of x.ticks.filter((_, k) => !crowded || k % 2 === 0)) {
    add("path", { d: `M${x.place(tick)},${bottom}v4`, stroke: "#c9cdd8" });
    add("text", { x: x.place(tick), y: bottom + 16, "text-anchor": "middle" }, tickText(tick));
  }
  add("path", { d: `M${left},${bottom}H${right}`, stroke: "#c9cdd8" });
  add("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, chart.x);
  add("text", { transform: `translate(10,${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, chart.y);

  const legend = element("p", { class: "legend" });
  chart.lines.forEach((line, number) => {
    const colour = line.faint ? "#c9cdd8" : palette[number % palette.length];
    const points = line.x.map((value, k) => [x.place(value), y.place(line.y[k])]);
    if (chart.bars) {
      const thick = Math.min(Math.max(0.7 * (x.place(1) - x.place(0)), 2), 28);
      points.forEach(([across, up], k) => add(
        "path",
        { class: "column", d: `M${across},${y.place(0)}V${up}`, stroke: colour, "stroke-width": thick, opacity: line.x[k] === chart.main ? 1 : 0.4 },
        element("svg:title", {}, `lag ${line.x[k]}`),
      ));
      return;
    }
    const onward = ([across, up]) => (chart.steps ? `H${across}V${up}` : `L${across},${up}`);
    const path = element("svg:path", {
      class: "line", d: `M${points[0]}${points.map(onward).join("")}`, fill: "none", stroke: colour,
      "stroke-width": line.faint ? 1 : chart.steps ? 1.3 : 2, "stroke-linejoin": "round", "stroke-linecap": "round",
    }, element("svg:title", {}, line.name));
    svg.insertBefore(path, svg.querySelector(".line"));
    if (line.name && !line.faint) legend.append(element("span", { class: "key", style: `--tone: ${colour}` }, line.name));
  });
  if (legend.children.length) figure.append(legend);
  return figure;
}
