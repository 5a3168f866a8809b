// Draws curves. Plotly reads markup in its labels, so it is given numbers and never a name.

import { h } from "./dom.js";

const PALETTE = ["#3b7ddd", "#e8772e", "#2fa36b", "#d64570", "#8c62d9", "#1fa7b8", "#b59410", "#8a6a56", "#d863c8", "#7d8794"];
export const colour = (position) => PALETTE[position % PALETTE.length];
const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// It is large, so the list of runs does not wait for it.
const plotly = new Promise((onload, onerror) => {
  document.head.append(h("script", { src: new URL("plotly.js", import.meta.url), onload, onerror }));
}).then(() => window.Plotly);

const drawn = new Set();

function traces(line, position, count) {
  const color = colour(position);
  const hasFewPoints = line.x.length * count <= 80 || line.x.length < 3;
  const found = [{
    x: line.x, y: line.y, meta: position,
    mode: hasFewPoints ? "lines+markers" : "lines",
    line: { color, width: count > 20 ? 1 : 1.6 }, marker: { size: 5 },
    hovertemplate: "%{x:,.6~f}: %{y:.6~g}<extra></extra>",
  }];
  if (line.spread) {
    const known = line.x.map((_, at) => at).filter((at) => line.y[at] != null);
    const edge = (sign) => known.map((at) => line.y[at] + sign * line.spread[at]);
    const x = known.map((at) => line.x[at]);
    found.push({
      x: [...x, ...[...x].reverse()], y: [...edge(1), ...edge(-1).reverse()],
      mode: "none", fill: "toself", fillcolor: `${color}33`, hoverinfo: "skip",
    });
  }
  const odd = line.x.map((_, at) => at).filter((at) => line.y[at] == null);
  if (odd.length) {
    found.push({
      x: odd.map((at) => line.x[at]), y: odd.map(() => 0.96), customdata: odd, meta: position, yaxis: "y2",
      mode: "markers", marker: { symbol: "triangle-up", size: 8, color: themed("bad") },
      hovertemplate: "%{x:,.6~f}: NaN or infinite<extra></extra>",
    });
  }
  return found;
}

/** Each line has `x` and `y`, and may have a `spread`. Callbacks get a line's position, and a point's. */
export async function draw(element, lines, { log, range, onClick, onHover, onZoom } = {}) {
  const Plotly = await plotly;
  for (const old of drawn) {
    if (!old.isConnected) {
      Plotly.purge(old);
      drawn.delete(old);
    }
  }
  if (!element.isConnected) return;
  const axis = { gridcolor: themed("line"), zeroline: false, automargin: true, exponentformat: "SI" };
  const layout = {
    margin: { l: 40, r: 10, t: 6, b: 22 },
    paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: themed("muted"), size: 11, family: "system-ui, sans-serif" },
    showlegend: false, hovermode: "closest", hoverdistance: -1,
    xaxis: { ...axis, type: "linear", range, showspikes: false },
    yaxis: { ...axis, type: log ? "log" : "linear", fixedrange: true, exponentformat: "e", minexponent: 4 },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
  };
  const data = lines.flatMap((line, position) => traces(line, position, lines.length));
  await Plotly.react(element, data, layout, { displayModeBar: false, responsive: true, showTips: false, doubleClick: "autosize" });
  drawn.add(element);
  const withPoint = (listener) => ({ points: [point] }) => listener?.(point.data.meta, point.customdata ?? point.pointIndex);
  const listeners = {
    plotly_click: withPoint(onClick),
    plotly_hover: withPoint(onHover),
    plotly_relayout: (news) => {
      if ("xaxis.range[0]" in news) onZoom?.([news["xaxis.range[0]"], news["xaxis.range[1]"]]);
      else if (news["xaxis.autorange"]) onZoom?.(undefined);
    },
  };
  for (const [event, listener] of Object.entries(listeners)) {
    element.removeAllListeners(event);
    element.on(event, listener);
  }
}

/** A line across the chart at that x, or none. */
export async function mark(element, x) {
  const line = { color: themed("text"), width: 1, dash: "dot" };
  const shapes = x == null ? [] : [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line }];
  if (drawn.has(element)) await (await plotly).relayout(element, { shapes });
}

export const swatch = (position) => h("i.swatch", { style: `background: ${colour(position)}` });

/** A list may have thousands, which is too many for charts. */
export function sparkline({ x, y }) {
  const known = y.filter((value) => value != null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const across = (at) => (2 + (136 * (x[at] - x[0])) / (x.at(-1) - x[0] || 1)).toFixed(1);
  const down = (value) => (30 - (28 * (value - low)) / (high - low || 1)).toFixed(1);
  const line = y.map((value, at) => (value == null ? "" : `${y[at - 1] == null ? "M" : "L"}${across(at)} ${down(value)}h0`));
  const odd = y.map((value, at) => (value == null ? `M${across(at)} 1v5` : ""));
  return h("svg.spark", { viewBox: "0 0 140 32", "aria-hidden": "true" },
    h("path", { d: line.join("") }), h("path.odd", { d: odd.join("") }));
}
