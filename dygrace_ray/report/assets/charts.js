// The charts: the KS statistic, the error histograms and the ranker's weights.

const MARGIN = { left: 40, right: 12, top: 20, bottom: 24 };
const short = (value) =>
  value && Math.abs(Math.log10(Math.abs(value))) > 3 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
const label = (x, y, text, anchor = "middle", extra = {}) => svg("text", { x, y, "text-anchor": anchor, ...extra }, text);

// Round values that cover zero and all of `values`, with their lines and labels.
function verticalAxis(values, width, height, unit = "") {
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const power = 10 ** Math.floor(Math.log10(span / 4));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= span / 4);
  const ticks = [];
  for (let n = Math.floor(low / step); n <= Math.ceil((low + span) / step); n++) ticks.push(n * step);
  const y = scale(ticks[0], ticks.at(-1), height - MARGIN.bottom, MARGIN.top);
  const marks = ticks.map((tick) => [
    svg("line", { class: "rule", x1: MARGIN.left, x2: width - MARGIN.right, y1: y(tick), y2: y(tick) }),
    label(MARGIN.left - 6, y(tick) + 4, short(tick) + unit, "end"),
  ]);
  return { y, marks };
}

// One of the snapshots' figures over time. With a `threshold`, alarms and actions are marked too.
function timeChart(width, height, key, name, threshold) {
  const rows = data.snapshots;
  const known = rows.map((row, at) => [at, row[key]]).filter(([, value]) => value !== null);
  const { y, marks } = verticalAxis([...known.map(([, value]) => value), 1.5 * (threshold ?? 0)], width, height);
  const x = scale(-0.5, rows.length - 0.5, MARGIN.left, width - MARGIN.right);
  const gap = x(1) - x(0);
  const letters = Math.min(12, Math.max(...rows.map((row) => row.snapshot.length)));
  const every = Math.ceil((letters * 7 + 14) / gap);
  const half = letters * 3.5;
  rows.forEach((row, at) => {
    if (at % every === 0) marks.push(label(Math.min(x(at), width - half), height - 6, clip(row.snapshot, 12)));
  });
  marks.push(svg("polyline", { class: "trace", points: known.map(([at, value]) => `${x(at)},${y(value)}`).join(" ") }));
  if (threshold) {
    marks.push(svg("line", { class: "threshold", x1: x(-0.5), x2: x(rows.length - 0.5), y1: y(threshold), y2: y(threshold) }));
  }
  rows.forEach((row, at) => {
    const alarm = threshold && row.drift;
    if (row[key] === null && !alarm) return;
    const [cx, cy] = [x(at), y(row[key] ?? 0)];
    const value = row[key] === null ? "not tested" : short(row[key]);
    const title = svg("title", {}, `Snapshot ${row.snapshot}: ${value}; ${row.finding}; action: ${row.action}`);
    const size = gap > 12 ? 7 : 4;
    if (alarm) marks.push(svg("path", { class: "alarm", d: `M${cx},${cy - size}l${size},${1.7 * size}h${-2 * size}z` }, title));
    else marks.push(svg("circle", { class: "point", cx, cy, r: gap > 12 ? 3.5 : 1.5 }, title));
    if (threshold && row.action !== "none" && gap > 64) marks.push(label(cx, cy - 11, row.action, "middle", { class: alarm ? "alarm" : "" }));
  });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${name} over time` }, marks);
}

function histogram(width, { low, high, before, after }) {
  const height = 170;
  const { y, marks } = verticalAxis([...before, ...after].map((share) => share / 10), width, height, "%");
  const x = scale(0, before.length, MARGIN.left, width - MARGIN.right);
  const outline = (shares) =>
    `M${x(0)},${y(0)}${shares.map((share, bin) => `V${y(share / 10)}H${x(bin + 1)}`).join("")}V${y(0)}`;
  marks.push(svg("path", { class: "before", d: outline(before) }), svg("path", { class: "trace", d: outline(after) }));
  ["start", "middle", "end"].forEach((anchor, at) => {
    marks.push(label(x((at * before.length) / 2), height - 6, short(10 ** (low + (at * (high - low)) / 2)), anchor));
  });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Errors before and after" }, marks);
}

// `charts` are pairs of a caption and a function that draws at a given width.
function showCharts(grid, charts) {
  const boxes = charts.map(() => html("div", { class: "chart" }));
  grid.replaceChildren(...charts.map(([caption], at) => html("figure", {}, html("figcaption", {}, caption), boxes[at])));
  charts.forEach(([, draw], at) => paint(boxes[at], draw));
}

function showShift(shift) {
  const [before, after] = [data.snapshots[shift.before], data.snapshots[shift.after]];
  byId("shift-legend").replaceChildren(
    html("li", {}, html("i", { class: "before" }), `before: snapshot ${before.snapshot}, the last training on labels`),
    html("li", {}, html("i", { class: "after" }), `after: snapshot ${after.snapshot}`),
  );
  showCharts(
    byId("histograms"),
    shift.histograms.map((each) => [`Autoencoder of class ${each.class}`, (width) => histogram(width, each)]),
  );
  const learned = data.snapshots.slice(shift.before + 1, shift.after + 1).some((row) => ["retrained", "adapted"].includes(row.action));
  byId("shift-note").textContent =
    "The share of graphs at each reconstruction error, on a logarithmic scale." +
    (learned ? " The model learned in between, so the gap shows its change as well as the data’s. The KS test used one model for both." : "");
}

if (data.shifts.length) {
  paint(byId("ks"), (width) => timeChart(width, 230, "ks_statistic", "The KS statistic", data.threshold));
  const picker = byId("shift");
  const rows = data.shifts.map((shift) => data.snapshots[shift.after]);
  picker.append(...rows.map((row) => html("option", {}, clip(row.snapshot, 30) + (row.drift ? " ▲ alarm" : ""))));
  const firstAlarm = rows.findIndex((row) => row.drift);
  picker.selectedIndex = firstAlarm < 0 ? rows.length - 1 : firstAlarm;
  picker.onchange = () => showShift(data.shifts[picker.selectedIndex]);
  picker.onchange();
}

showCharts(
  byId("weights"),
  Object.entries({ alpha: "α", beta: "β", gamma: "γ" }).map(([key, letter]) => [
    `${letter}, now ${short(data.snapshots.at(-1)[key])}`,
    (width) => timeChart(width, 150, key, letter),
  ]),
);
