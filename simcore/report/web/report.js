"use strict";

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Ticks. The page comes with ticks for the whole of each axis; these serve a zoomed one.

const FINEST_MISS = Number(root.dataset.finestMiss);
const toNines = (recall) => -Math.log10(1 - recall + FINEST_MISS);
const toRecall = (nines) => Math.min(1, Math.max(0, 1 + FINEST_MISS - 10 ** -nines));
const plain = (value) => Number(value.toPrecision(10)).toLocaleString("en", { maximumSignificantDigits: 10 });

function inUnits(units) {
  return (value) => {
    const [size, name] = units.find(([size]) => value >= size) ?? units.at(-1);
    return `${plain(value / size)} ${name}`;
  };
}

const SPELLINGS = {
  seconds: inUnits([[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]]),
  bytes: inUnits([[1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]),
};

// Round values near six evenly spaced places from `low` to `high`, given the value at a place.
function roundValues(low, high, valueAt) {
  const step = (high - low) / 6;
  const values = [0, 1, 2, 3, 4, 5].map((index) => {
    const [from, to] = [index, index + 1].map((end) => valueAt(low + end * step));
    if (!(to > from)) return from;
    const decade = 10 ** Math.ceil(Math.log10(to - from));
    const candidates = [1, 0.5, 0.2, 0.1].map((part) => Math.ceil(from / decade / part) * decade * part);
    return Number((candidates.find((value) => value <= to) ?? from).toPrecision(12));
  });
  return [...new Set(values)];
}

function ticks({ unit, ticks: given }, axis, pixels, isAcross) {
  const [low, high] = [...axis.range].sort((a, b) => a - b);
  const isLog = axis.type === "log";
  const place = ([value]) => (isLog ? Math.log10(value) : value);
  let marks = given.filter((mark) => place(mark) >= low && place(mark) <= high);
  if (marks.length < Math.min(4, given.length) && unit === "nines") {
    const recalls = roundValues(low, high, toRecall).map((recall) => [toNines(recall), plain(recall)]);
    marks = [...recalls, ...marks.filter(([at]) => at > toNines(1))];
  } else if (marks.length < Math.min(4, given.length) && unit !== "names") {
    const values = roundValues(low, high, (at) => (isLog ? 10 ** at : at));
    marks = values.map((value) => [value, (SPELLINGS[unit] ?? plain)(value)]);
  }
  // Keep those that have room: recall's in the order given, and others from the last back.
  const kept = [];
  for (const mark of unit === "nines" ? marks : marks.toSorted((a, b) => b[0] - a[0])) {
    const isClear = (other) =>
      (Math.abs(place(other) - place(mark)) / (high - low)) * pixels >=
      (isAcross ? 3.8 * (mark[1].length + other[1].length) + 6 : 14);
    if (kept.every(isClear)) kept.push(mark);
  }
  // A name too long for a narrow chart keeps its end, which has its parameters and its figure.
  const most = isAcross ? Infinity : Math.max(20, innerWidth / 16);
  const fitted = (text) => (text.length > most ? `…${text.slice(-most)}` : text);
  return { tickvals: kept.map(([at]) => at), ticktext: kept.map(([, text]) => fitted(text)) };
}

// Charts. Each is drawn when it is first shown, and again when the theme or the width changes.

function themed(color) {
  if (root.dataset.theme !== "dark") return color;
  const channels = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
  const brightness = (0.3 * channels[0] + 0.59 * channels[1] + 0.11 * channels[2]) / 255;
  const white = brightness < 0.02 ? 0.95 : Math.max(0, (0.62 - brightness) / (1 - brightness));
  return `rgb(${channels.map((channel) => Math.round(channel + (255 - channel) * white))})`;
}

function markAxes(chart, layout, marks) {
  const room = { xaxis: chart.clientWidth - 90, yaxis: layout.height - 90 };
  for (const name of ["xaxis", "yaxis"]) {
    Object.assign(layout[name], ticks(marks[name], layout[name], room[name], name === "xaxis"));
  }
}

function draw(chart) {
  const { data, layout, marks } = JSON.parse(chart.previousElementSibling.textContent, (key, value) =>
    key.endsWith("color") ? themed(value) : value);
  const look = (name) => getComputedStyle(root).getPropertyValue(`--${name}`);
  const isNarrow = chart.clientWidth < 500;
  const off = all(".key [aria-pressed=false]", chart.closest("figure")).map((key) => key.dataset.group);
  for (const trace of data) {
    trace.visible = !off.includes(trace.legendgroup);
    if (isNarrow && trace.marker) trace.marker.size *= 0.8;
  }
  Object.assign(layout, {
    width: chart.clientWidth,
    showlegend: false,
    paper_bgcolor: look("paper"),
    plot_bgcolor: look("paper"),
    font: { family: "system-ui, sans-serif", size: 12, color: look("ink") },
    hoverlabel: { align: "left", bgcolor: look("shade"), font: { color: look("ink"), size: 12 } },
    // The toolbar has the top margin to itself.
    margin: { l: 10, r: 12, t: 30, b: 20 },
    modebar: { bgcolor: look("paper"), color: look("muted"), activecolor: look("accent") },
    // On a touch screen a drag must scroll the page, until the toolbar asks for a zoom.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  });
  layout.xaxis.gridcolor = layout.yaxis.gridcolor = look("grid");
  layout.xaxis.tickangle = 0;
  for (const shape of layout.shapes ?? []) shape.fillcolor = look("shade");
  markAxes(chart, layout, marks);
  const buttons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
  Plotly.newPlot(chart, data, layout, { displaylogo: false, displayModeBar: true, modeBarButtons: buttons, doubleClick: "reset" });
  chart.on("plotly_relayout", () => {
    markAxes(chart, chart.layout, marks);
    Plotly.redraw(chart);
  });
}

function drawShown() {
  for (const chart of all(".workload[open] .chart").filter((chart) => !chart.closest("[hidden]"))) {
    const off = all(".key [aria-pressed=false]", chart.closest("figure")).map((key) => key.dataset.group);
    const state = [root.dataset.theme, chart.clientWidth, off].join();
    if (chart.dataset.drawn !== state) draw(chart);
    chart.dataset.drawn = state;
  }
}

function setTheme(isDark) {
  root.dataset.theme = isDark ? "dark" : "light";
  document.querySelector("#theme").ariaPressed = isDark;
  for (const mark of all(".key [data-color]")) mark.style.color = themed(mark.dataset.color);
  drawShown();
}

// Tables.

function narrow(workload) {
  const size = workload.querySelector(".sizes [aria-pressed=true]")?.value;
  const field = (name) => workload.querySelector(`[name=${name}]`);
  if (!field("words")) return;
  const words = field("words").value.toLowerCase().split(/\s+/);
  const least = field("recall")?.value;
  const rows = all(".results tbody tr", workload);
  for (const row of rows) {
    const text = `${row.cells[0].textContent} ${row.title}`.toLowerCase();
    row.hidden = !(
      words.every((word) => text.includes(word)) &&
      (!least || Number(row.dataset.recall) >= Number(least)) &&
      (!size || field("every-size").checked || row.dataset.size === size)
    );
  }
  workload.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
}

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.children) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const body = header.closest("table").tBodies[0];
  const value = (row) => row.cells[header.cellIndex].dataset.value;
  const compare = header.classList.contains("number")
    // Empty cells go last in both directions.
    ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b)
    : (a, b) => sign * a.localeCompare(b, "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => compare(value(a), value(b))));
}

// Controls.

function chooseSize(button) {
  const workload = button.closest(".workload");
  for (const other of all(".sizes button", workload)) other.ariaPressed = other === button;
  for (const part of all(".of-size", workload)) part.hidden = part.dataset.size !== button.value;
  narrow(workload);
  drawShown();
}

async function copy(button) {
  const code = button.previousElementSibling;
  // Where the browser refuses the clipboard, the line is left selected for the user to copy.
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

const ACTIONS = {
  "#theme": () => setTheme(root.dataset.theme !== "dark"),
  ".sizes button": chooseSize,
  ".code button": copy,
  ".results th": sortBy,
  ".key button": (key) => ((key.ariaPressed = key.ariaPressed === "false"), drawShown()),
  "nav a": (link) => (document.querySelector(link.hash).open = true),
};
for (const [selector, action] of Object.entries(ACTIONS)) {
  for (const element of all(selector)) element.addEventListener("click", () => action(element));
}
for (const workload of all(".workload")) {
  workload.open ||= `#${workload.id}` === location.hash;
  workload.addEventListener("toggle", drawShown);
  workload.addEventListener("input", () => narrow(workload));
  narrow(workload);
}
addEventListener("resize", drawShown);
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(prefersDark.matches);
