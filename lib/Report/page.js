// Draws the sections that Page.cpp wrote. Strings enter the document only as
// text nodes and attribute values, so none is ever parsed as markup.
"use strict";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const colour = (index) => `color: var(--series-${index % 6})`;
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const plain = (value) => String(Number(value.toPrecision(4)));

function withPrefix(value, unit) {
  const power = value < 1 ? 0 : Math.min(Math.floor(Math.log10(value) / 3 + 1e-9), 6);
  return `${plain(value / 1000 ** power)} ${" kMGTPE"[power].trim()}${unit}`;
}

// An axis covers its values, has ticks, and places a value between 0 and 1.

function linearAxis(values, label, format = plain, smallestStep = 0) {
  const [from, to] = values.length ? [least(values), most(values)] : [0, 1];
  const rough = Math.max((to - from || Math.abs(to) || 1) / 8, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(from / step);
  const count = Math.max(Math.ceil(to / step) - first, 1);
  const ticks = Array.from({ length: count + 1 }, (_, i) => (first + i) * step);
  return { label, format, ticks, place: (value) => (value / step - first) / count };
}

function logAxis(values, label, format = plain) {
  const powers = values.length ? values.map(Math.log10) : [0];
  const first = Math.floor(least(powers));
  const count = Math.max(Math.ceil(most(powers)) - first, 1);
  const ticks = Array.from({ length: count + 1 }, (_, i) => 10 ** (first + i));
  return { label, format, ticks, place: (value) => (Math.log10(value) - first) / count };
}

// Returns a chart with its grid, and the functions that place values in it.
function frame(across, up, height) {
  const [left, right, top, bottom] = [100, 1070, 16, height - 44];
  const x = (value) => left + (right - left) * across.place(value);
  const y = (value) => bottom - (bottom - top) * up.place(value);
  const text = (anchor, place, content) => svg("text", { "text-anchor": anchor, ...place }, content);
  const chart = svg(
    "svg",
    { class: "chart", viewBox: `0 0 1100 ${height}` },
    across.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
      text("middle", { x: x(tick), y: bottom + 18 }, across.format(tick)),
    ]),
    up.ticks.flatMap((tick) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      text("end", { x: left - 8, y: y(tick) + 4 }, up.format(tick)),
    ]),
    text("middle", { x: (left + right) / 2, y: height - 6 }, across.label),
    text("middle", { transform: `translate(14 ${(top + bottom) / 2}) rotate(-90)` }, up.label),
  );
  return { chart, x, y };
}

function legend(series) {
  const entry = ({ name }, i) => html("span", {}, html("span", { style: colour(i) }, "\u25cf "), name);
  return html("div", { class: "legend" }, series.length > 1 ? series.map(entry) : []);
}

const keep = (series, isShown) =>
  series.map(({ name, points }) => ({ name, points: points.filter(isShown) }));

function drawRoofline({ roofs, series }) {
  series = keep(series, (point) => point.x > 0 && point.y > 0);
  const points = series.flatMap((each) => each.points);
  const ridges = roofs.flatMap(({ peak, bandwidth }) => [0.2, 5].map((f) => (f * peak) / bandwidth));
  const across = logAxis([...points.map((point) => point.x), ...ridges], "FLOPs per byte");
  const [start, end] = [across.ticks[0], across.ticks.at(-1)];
  const heights = roofs.flatMap(({ peak, bandwidth }) => [bandwidth * start, 1.5 * peak]);
  const up = logAxis([...points.map((point) => point.y), ...heights], "", (value) =>
    withPrefix(value, "FLOP/s"),
  );
  const { chart, x, y } = frame(across, up, 480);

  // From the lowest roof up, each name clears the one below it.
  let floor = Infinity;
  for (const { name, peak, bandwidth } of roofs.toSorted((a, b) => a.peak - b.peak)) {
    const corners = [[start, bandwidth * start], [peak / bandwidth, peak], [end, peak]];
    floor = Math.min(y(peak) - 9, floor - 15);
    chart.append(
      svg("polyline", { class: "roof", points: corners.map(([a, b]) => [x(a), y(b)]).join(" ") }),
      svg(
        "text",
        { class: "name", "text-anchor": "end", x: x(end) - 4, y: floor },
        `${name}: ${withPrefix(peak, "FLOP/s")}, ${withPrefix(bandwidth, "B/s")}`,
      ),
    );
  }
  series.forEach((each, i) => {
    const circle = (point) =>
      svg("circle", { class: "point", cx: x(point.x), cy: y(point.y), r: 5.5, "data-tip": point.label });
    chart.append(svg("g", { style: colour(i) }, each.points.map(circle)));
  });
  return [chart, legend(series)];
}

function drawLines({ xLabel, yLabel, series }) {
  series = keep(series, ({ x, y }) => x !== null && y !== null);
  const points = series.flatMap((each) => each.points);
  const { chart, x, y } = frame(
    linearAxis(points.map((point) => point.x), xLabel, (value) => String(Number(value.toPrecision(12)))),
    linearAxis(points.map((point) => point.y), yLabel),
    360,
  );
  series.forEach(({ name, points }, i) => {
    const vertex = (point) =>
      svg("circle", {
        class: points.length > 50 ? "vertex" : "point",
        cx: x(point.x),
        cy: y(point.y),
        r: 4,
        "data-tip": point.label || `${name}\n${xLabel} ${point.x}: ${plain(point.y)}`,
      });
    const path = points.map((point) => [x(point.x), y(point.y)]).join(" ");
    chart.append(
      svg("g", { style: colour(i) }, svg("polyline", { class: "line", points: path }), points.map(vertex)),
    );
  });
  return [chart, legend(series)];
}

function drawMemory({ buffers }) {
  const { chart, x, y } = frame(
    linearAxis([0, ...buffers.map((buffer) => buffer.last + 1)], "step", String, 1),
    linearAxis([0, ...buffers.map((buffer) => buffer.offset + buffer.bytes)], "offset", (value) =>
      withPrefix(value, "B"),
    ),
    300,
  );
  const box = ({ name, offset, bytes, first, last }, i) =>
    svg("rect", {
      class: "buffer",
      style: colour(i % 3),
      x: x(first),
      y: y(offset + bytes),
      width: x(last + 1) - x(first),
      height: Math.max(y(offset) - y(offset + bytes), 1),
      "data-tip": `${name}\n${withPrefix(bytes, "B")}, steps ${first} to ${last}`,
    });
  return fill(chart, {}, buffers.map(box));
}

function drawBars({ bars }) {
  const cells = ({ name, fraction, note, isMarked }) => [
    html("span", {}, name),
    html(
      "div",
      { class: "track" },
      html("div", { class: isMarked ? "fill marked" : "fill", style: `width: ${100 * fraction}%` }),
    ),
    html("span", { class: "note number" }, note),
  ];
  return html("div", { class: "scroll bars" }, bars.flatMap(cells));
}

// Nodes stand on one line. An edge that passes others bows out to the left,
// the further the more it passes.
function drawGraph({ nodes }) {
  const [pitch, spine] = [30, 100];
  const y = (index) => (index + 0.5) * pitch;
  const edges = nodes.flatMap(({ inputs }, to) =>
    inputs.map(({ from, label }) => {
      const bow = spine - Math.min(24 * Math.log2(Math.max(Math.abs(to - from), 1)), 125);
      return svg("path", {
        class: "edge",
        d: `M${spine} ${y(from)} C${bow} ${y(from)} ${bow} ${y(to)} ${spine} ${y(to)}`,
        "data-tip": `${nodes[from].parts[0]} \u2192 ${nodes[to].parts[0]}\n${label}`.trim(),
      });
    }),
  );
  const dots = nodes.map((_, i) => svg("circle", { cx: spine, cy: y(i), r: 4, fill: "currentColor" }));
  const line = ({ parts, note, isMarked }) =>
    html(
      "div",
      { class: "node", style: `height: ${pitch}px` },
      html("div", { class: isMarked ? "group marked" : "group" }, parts.map((part) => html("span", {}, part))),
      html("span", { class: "note" }, note),
    );
  return html(
    "div",
    { class: "scroll graph" },
    svg("svg", { width: spine + 12, height: nodes.length * pitch, style: colour(0) }, edges, dots),
    html("div", {}, nodes.map(line)),
  );
}

// A cell is its text and its value, which is null if it has none.
function drawTable({ headings, rows, footer }) {
  const isNumeric = headings.map((_, i) => rows.some((row) => typeof row[i]?.[1] === "number"));
  const align = (i) => (isNumeric[i] ? { class: "number" } : {});
  const draw = (row) => html("tr", {}, row.map(([text], i) => html("td", align(i), text)));
  const lines = rows.map((row) => ({ row, element: draw(row) }));
  const body = html("tbody", {}, lines.map((line) => line.element));
  const heads = headings.map((text, i) => html("th", align(i), html("button", {}, text)));
  const collator = new Intl.Collator("en", { numeric: true });
  heads.forEach((head, i) =>
    head.addEventListener("click", () => {
      const before = head.getAttribute("aria-sort");
      const sign = (before ? before === "ascending" : isNumeric[i]) ? -1 : 1;
      const compare = (a, b) => (isNumeric[i] ? a[1] - b[1] : collator.compare(a[0], b[0]));
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      for (const line of lines.toSorted((a, b) => sign * compare(a.row[i], b.row[i])))
        body.append(line.element);
    }),
  );
  const parts = [html("thead", {}, html("tr", {}, heads)), body, html("tfoot", {}, footer.map(draw))];
  return html("div", { class: "scroll" }, html("table", {}, parts));
}

const drawers = {
  facts: ({ facts }) =>
    html("dl", {}, facts.map(({ name, text }) => html("div", {}, html("dt", {}, name), html("dd", {}, text)))),
  text: ({ text }) => html("p", {}, text),
  roofline: drawRoofline,
  lines: drawLines,
  memory: drawMemory,
  bars: drawBars,
  graph: drawGraph,
  table: drawTable,
};

const report = JSON.parse(document.getElementById("data").textContent);
const tip = html("div", { id: "tip", hidden: "" });
document.title = report.title;
document.body.append(html("h1", {}, report.title), tip);
for (const section of report.sections) {
  const heading = section.heading ? [html("h2", {}, section.heading)] : [];
  document.body.append(html("section", { "data-kind": section.kind }, heading, drawers[section.kind](section)));
}

// Equal layers fall on the same spot, so the tip names those below it too.
document.addEventListener("mousemove", ({ clientX, clientY }) => {
  const [first, ...others] = document.elementsFromPoint(clientX, clientY).flatMap((e) => e.dataset.tip ?? []);
  tip.hidden = !first;
  if (!first) return;
  const names = others.slice(0, 3).map((text) => text.split("\n")[0]);
  if (others.length > 3) names.push(`${others.length - 3} more`);
  tip.textContent = names.length ? `${first}\nalso here: ${names.join(", ")}` : first;
  tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
});
