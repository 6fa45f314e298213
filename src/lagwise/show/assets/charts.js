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

// A chart made by charts.py: lines with their bands, steps, or bars over the span `chart.bars`.
function drawChart(chart, palette) {
  const [width, height, right, top, bottom] = [314, 150, 304, 8, 114];
  const svg = element("svg:svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": chart.title });
  const figure = element("figure", {}, element("figcaption", {}, chart.title), svg);
  if (!chart.lines.length) return figure;
  const add = (tag, attributes, ...children) => svg.appendChild(element(`svg:${tag}`, attributes, ...children));
  const xs = chart.lines.flatMap((line) => line.x);
  const ys = chart.lines.flatMap((line) => [...line.y, ...line.low ?? [], ...line.high ?? []]);
  const y = axis(chart.bars || chart.steps ? [0, ...ys] : ys, bottom, top, { whole: chart.steps, margin: 0.06 });
  const yTicks = chart.bars && !chart.y ? [] : y.ticks;
  const left = (chart.y ? 26 : 8) + 6.5 * Math.max(0, ...yTicks.map((tick) => tickText(tick).length));
  const [first, last] = chart.bars ?? [];
  const x = axis(chart.bars ? [first - 0.6, last + 0.6] : xs, left, right, { log: chart.log, whole: xs.every(Number.isInteger) });
  if (last - first <= 12) x.ticks = Array.from({ length: last - first + 1 }, (_, k) => first + k);
  const xTicks = chart.ticks ?? x.ticks.map((tick) => [tick, tickText(tick)]);

  for (const tick of yTicks) {
    add("path", { d: `M${left},${y.place(tick)}H${right}`, stroke: tick ? "#eceef2" : "#9aa0b0" });
    add("text", { x: left - 5, y: y.place(tick) + 4, "text-anchor": "end" }, tickText(tick));
  }
  const every = Math.ceil(xTicks.reduce((sum, [, text]) => sum + 6.5 * text.length + 6, 0) / (right - left));
  for (const [tick, text] of xTicks.filter((_, k) => k % every === 0)) {
    const half = 3.3 * text.length;
    add("path", { d: `M${x.place(tick)},${bottom}v4`, stroke: "#c9cdd8" });
    add("text", { x: Math.min(x.place(tick), width - half), y: bottom + 16, "text-anchor": "middle" }, text);
  }
  add("path", { d: `M${left},${bottom}H${right}`, stroke: "#c9cdd8" });
  add("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, chart.x);
  add("text", { transform: `translate(10,${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" }, chart.y);

  const legend = element("p", { class: "legend" });
  const colours = chart.lines.map((line, k) => (line.faint ? "#c9cdd8" : line.tone ? `var(--${line.tone})` : palette[k % palette.length]));
  // The first line is drawn last, on top.
  for (const [k, line] of [...chart.lines.entries()].reverse()) {
    if (chart.bars) drawBars(line, chart, x.place, y.place, add);
    else drawLine(line, chart.steps, colours[k], x.place, y.place, add);
    if (line.name && !line.faint) legend.prepend(element("span", { class: "key", style: `--tone: ${colours[k]}` }, line.name));
  }
  if (legend.children.length) figure.append(legend);
  if (chart.note) figure.append(element("p", { class: "aside" }, chart.note));
  return figure;
}

// A bar is pale if its interval holds zero, and grey too if it is among the `minor` ones.
function drawBars(line, { signed, minor = [] }, x, y, add) {
  const thick = Math.min(Math.max(0.7 * (x(1) - x(0)), 1.5), 28);
  line.x.forEach((place, k) => {
    const value = line.y[k], [low, high] = [line.low?.[k], line.high?.[k]];
    const slight = minor.includes(place), tone = !signed || slight ? "unsigned" : value > 0 ? "raises" : "lowers";
    add(
      "path",
      { class: "column", d: `M${x(place)},${y(0)}V${y(value)}`, stroke: `var(--${tone})`, "stroke-width": thick, opacity: slight || (low <= 0 && high >= 0) ? 0.35 : 0.85 },
      element("svg:title", {}, `${line.labels?.[k] ?? `lag ${place}`}${signed ? `: ${numberText(value)}` : ""}`),
    );
    if (line.low) add("path", { class: "whisker", d: `M${x(place)},${y(low)}V${y(high)}`, stroke: "var(--ink)", "stroke-width": Math.min(thick / 5, 1.3) });
  });
}

function drawLine(line, steps, colour, x, y, add) {
  const points = (heights) => line.x.map((value, k) => [x(value).toFixed(1), y(heights[k]).toFixed(1)]);
  if (line.low) add("polygon", { class: "band", points: [...points(line.low), ...points(line.high).reverse()].join(" "), fill: colour, opacity: 0.18 });
  const trace = points(line.y), onward = ([across, up]) => (steps ? `H${across}V${up}` : `L${across},${up}`);
  add("path", {
    class: "line", d: `M${trace[0]}${trace.map(onward).join("")}`, fill: "none", stroke: colour,
    "stroke-width": line.faint || line.thin ? 1 : 2, "stroke-linejoin": "round", "stroke-linecap": "round",
  }, element("svg:title", {}, line.name));
}
