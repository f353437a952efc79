// Draws each <figure class="chart"> from the JSON inside it, which steadyplant/plots/chart.py describes.
// A panel is drawn when it scrolls into view. With a `data-source`, zooming fetches the detail.
// With a `data-marking`, dragging sends a `marked` event instead of zooming. A `shade` event brings plots/marks.py's Marks.
"use strict";

const theme = getComputedStyle(document.documentElement);
const colour = (name) => theme.getPropertyValue(`--${name}`).trim();

// Plotly reads some HTML in its labels, and a column may have any name.
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// Plotly would shift numbers on a date axis by the browser's time zone, so it gets and gives text.
const toStamp = (ms) => new Date(ms).toISOString().slice(0, -1);
function fromStamp(stamp) {
  const [year, month = 1, day = 1, hour = 0, minute = 0, second = 0] = stamp.split(/[-T :]/).map(Number);
  return Date.UTC(year, month - 1, day, hour, minute) + 1000 * second;
}

const LINES = {
  signal: { width: 1.2 },
  measured: { width: 2.2 },
  model: { width: 1.5 },
  other: { width: 1.5 },
  third: { width: 1.5 },
  baseline: { width: 1.3, dash: "2px,2px" },
  input: { width: 1.2 },
  reference: { width: 1.3, dash: "5px,3px" },
  worst: { width: 1.3 },
  limit: { width: 1.3, dash: "5px,3px" },
  run: { width: 1, dash: "2px,3px" },
};
const FULL_HEIGHT = ["gap", "run", "left_out"];
const CONFIG = { displayModeBar: false, showTips: false, doubleClick: false, showAxisDragHandles: false };

function plotlyTraces(trace, toX) {
  const color = colour(trace.role);
  const common = {
    name: asText(trace.name),
    x: trace.x.map(toX),
    y: trace.y,
    yaxis: FULL_HEIGHT.includes(trace.role) ? "y" : "y2",
    hoverinfo: trace.name ? "x+y+name" : "skip",
  };
  if (trace.shape === "bars") return [{ ...common, type: "bar", width: 0.45, marker: { color } }];
  // With an outline, a single row that is left out still shows.
  if (trace.role === "left_out") return [{ ...common, mode: "lines", line: { color, width: 6 }, fill: "toself", fillcolor: color }];
  if (trace.shape === "area") return [{ ...common, mode: "none", fill: "toself", fillcolor: color }];

  const line = { color, shape: trace.shape === "steps" ? "hv" : "linear", simplify: false, ...LINES[trace.role] };
  // A value with no neighbour has no line to be seen on.
  const alone = (k) => (trace.y[k - 1] ?? trace.y[k + 1]) == null;
  const marked = [...trace.y.keys()].filter((k) => trace.y[k] != null && (trace.shape === "dots" || alone(k)));
  const dots = { x: marked.map((k) => common.x[k]), y: marked.map((k) => trace.y[k]), hoverinfo: "skip" };
  return [
    { ...common, mode: "lines", line },
    ...(marked.length ? [{ ...common, ...dots, mode: "markers", marker: { color, size: 4 } }] : []),
  ];
}

// Plotly's own choice of ticks can be nine to a decade, which overlap in a low panel.
function logarithmicAxis(panel) {
  const values = panel.traces.flatMap((trace) => trace.y).filter((y) => y > 0);
  const decades = Math.log10(Math.max(...values) / Math.min(...values));
  return { type: "log", tickmode: "linear", dtick: decades > 2 ? Math.ceil(decades / 4) : "D2", tickformat: ".3~g" };
}

class Chart {
  constructor(figure) {
    Object.assign(this, JSON.parse(figure.querySelector("script").textContent));
    this.figure = figure;
    this.source = figure.dataset.source;
    this.marks = null;
    this.plots = [...figure.querySelectorAll(".graph")];
    this.toX = this.axis.dates ? toStamp : Number;
    this.zoom = null;
    this.visible = new Set();
    // What each panel's data was fetched for, and what it was last drawn for.
    this.fetched = this.panels.map((panel) => (panel.traces.length ? this.view : null));
    this.drawn = [];

    const observer = new IntersectionObserver((entries) => this.scrolled(entries), { rootMargin: "300px" });
    this.plots.forEach((plot) => observer.observe(plot));
    new ResizeObserver(() => this.drawVisible()).observe(figure);
    addEventListener("beforeprint", () => this.plots.forEach((_, index) => this.draw(index)));
    figure.addEventListener("shade", ({ detail }) => {
      this.marks = detail;
      this.drawVisible();
    });
    if ("liveChart" in figure.dataset) addEventListener("refreshed", () => this.update(true));
  }

  get view() {
    return this.zoom ? `start=${this.zoom[0]}&end=${this.zoom[1]}`.replaceAll("+", "") : "";
  }

  scrolled(entries) {
    for (const { target, isIntersecting } of entries) {
      this.visible[isIntersecting ? "add" : "delete"](this.plots.indexOf(target));
    }
    this.update();
  }

  async update(outdated = false) {
    this.drawVisible();
    const view = this.view;
    const stale = [...this.visible].filter((index) => outdated || this.fetched[index] !== view).sort((a, b) => a - b);
    if (!this.source || !stale.length) return;

    stale.forEach((index) => (this.fetched[index] = view));
    const query = [view, ...stale.map((index) => `panel=${index}`)].join("&");
    const panels = await fetch(`${this.source}?${query}`).then((reply) => reply.json()).catch(() => null);
    const notice = this.figure.querySelector("[role=status]");
    notice.hidden = Array.isArray(panels) || outdated;
    notice.textContent = "Some data of these plots could not be fetched from the service. Scroll or zoom to try again.";
    for (const [position, index] of stale.entries()) {
      if (this.fetched[index] !== view) continue;
      if (Array.isArray(panels)) this.panels[index] = panels[position];
      else this.fetched[index] = null;
    }
    this.drawVisible();
  }

  drawVisible() {
    this.visible.forEach((index) => this.draw(index));
  }

  draw(index) {
    const [plot, panel] = [this.plots[index], this.panels[index]];
    const wanted = [panel, this.zoom, plot.clientWidth, this.marks];
    const last = this.drawn[index];
    if (!panel.traces.length || !plot.clientWidth || wanted.every((part, k) => part === last?.[k])) return;
    this.drawn[index] = wanted;
    const shades = [this.marks?.everywhere, this.marks?.by_signal[panel.title]].filter((shade) => shade?.x?.length);
    Plotly.react(plot, [...panel.traces, ...shades].flatMap((trace) => plotlyTraces(trace, this.toX)), this.layout(plot, panel), CONFIG);
    if (last) return;
    plot.on("plotly_doubleclick", () => this.zoomTo(null));
    plot.on("plotly_relayout", (change) => {
      const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
      if (ends.includes(undefined)) return;
      const stretch = this.axis.dates ? ends.map(fromStamp) : ends;
      if (!this.figure.dataset.marking) return this.zoomTo(stretch);
      this.drawn[index] = [];
      this.draw(index);
      this.figure.dispatchEvent(new CustomEvent("marked", { detail: stretch }));
    });
  }

  zoomTo(zoom) {
    this.zoom = zoom;
    this.update();
  }

  layout(plot, panel) {
    const font = { family: theme.getPropertyValue("--font"), size: 11, color: colour("muted") };
    const grid = { gridcolor: colour("grid"), zeroline: false, exponentformat: "e", minexponent: 7, separatethousands: true, hoverformat: ".6~g" };
    const range = this.zoom ?? this.axis.range;
    const bare = plot.closest(".bare") !== null;
    return {
      width: plot.clientWidth,
      height: plot.clientHeight,
      margin: { l: 52, r: 14, t: 6, b: bare ? 6 : this.axis.dates ? 34 : 22 },
      font,
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      showlegend: false,
      hovermode: "x unified",
      hoverlabel: { bgcolor: "white", bordercolor: colour("line"), namelength: -1, font: { ...font, size: 12, color: colour("ink") } },
      xaxis: {
        ...grid,
        ...(this.axis.dates ? { type: "date", hoverformat: "" } : { type: this.axis.logarithmic ? "log" : "linear" }),
        ...(this.axis.labels && { tickvals: [...this.axis.labels.keys()], ticktext: this.axis.labels.map(asText), fixedrange: true }),
        ...(this.axis.logarithmic && { dtick: 1, minexponent: 3, fixedrange: true }),
        ...(range && range[0] < range[1] && !this.axis.logarithmic ? { range: range.map(this.toX) } : { autorange: true }),
        showticklabels: !bare,
        linecolor: colour("line"),
        ticks: "outside",
        ticklen: 3,
        tickcolor: colour("line"),
        tickangle: 0,
        spikethickness: 1,
        spikecolor: colour("run"),
      },
      // The first y axis runs from the floor to the ceiling, for marks behind the data.
      yaxis: { range: [0, 1], visible: false, fixedrange: true },
      yaxis2: {
        ...grid,
        ...(this.logarithmic ? logarithmicAxis(panel) : { tickmode: "auto", nticks: plot.clientHeight > 130 ? 6 : 4 }),
        overlaying: "y",
        ...(panel.range ? { range: panel.range } : { autorange: true }),
        automargin: true,
        fixedrange: true,
        ticklabelstandoff: 6,
      },
    };
  }
}

// Paper is narrower than a screen, and the plots must be redrawn for it before printing starts.
addEventListener("beforeprint", () => document.documentElement.classList.add("on-paper"));
addEventListener("afterprint", () => document.documentElement.classList.remove("on-paper"));
const drawCharts = (root) => root.querySelectorAll("figure.chart").forEach((figure) => new Chart(figure));
addEventListener("filled", ({ target }) => drawCharts(target));
drawCharts(document);
