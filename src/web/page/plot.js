// Wraps Chart.js with the page's theme.
import { h } from "./dom.js";
import { formatSignificant, formatTick } from "./format.js";

/** @typedef {import("chart.js").ChartConfiguration<"scatter" | "bar", unknown[]>} Configuration */
/** @typedef {import("chart.js").Plugin<"scatter" | "bar">} Plugin */

/**
 * Maps each chart's canvas to the function that redraws it.
 * @type {Map<HTMLCanvasElement, () => void>}
 */
const redrawCallbacks = new Map();

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const draw of redrawCallbacks.values()) draw();
});

// Chart.js retains every chart until it is destroyed explicitly.
new MutationObserver(() => {
  for (const canvas of redrawCallbacks.keys()) {
    if (canvas.isConnected) continue;
    Chart.getChart(canvas)?.destroy();
    redrawCallbacks.delete(canvas);
  }
}).observe(document.body, { childList: true, subtree: true });

/**
 * Returns the CSS custom property `name`, which must be #rrggbb, with an alpha channel.
 * @param {string} name
 */
export function getColour(name, opacity = 1) {
  const alpha = Math.round(255 * opacity).toString(16).padStart(2, "0");
  return getComputedStyle(document.body).getPropertyValue(`--${name}`).trim() + alpha;
}

function setDefaults() {
  const { defaults } = Chart;
  Object.assign(defaults, { animation: false, maintainAspectRatio: false, locale: "en-US" });
  Object.assign(defaults, { color: getColour("muted"), borderColor: getColour("grid") });
  defaults.font.family = getComputedStyle(document.body).fontFamily;
  Object.assign(defaults.plugins.legend, { display: false, position: "bottom" });
  Object.assign(defaults.plugins.legend.labels, { usePointStyle: true, boxWidth: 7, boxHeight: 7 });
  Object.assign(defaults.plugins.tooltip, { displayColors: false });
}

/**
 * @param {number | string} value
 * @param {number} _index
 * @param {{value: number}[]} ticks
 */
function formatTickLabel(value, _index, ticks) {
  return formatTick(Number(value), ticks.length > 1 ? ticks[1].value - ticks[0].value : 0);
}

/**
 * @template {object} Options
 * @param {string} title
 * @param {Options} [options]
 */
export function createAxis(title, options) {
  return {
    type: /** @type {"linear"} */ ("linear"),
    title: { display: title !== "", text: title },
    grid: { drawBorder: false, tickLength: 6, tickColor: "transparent" },
    ticks: { autoSkipPadding: 20, maxRotation: 0, includeBounds: false, callback: formatTickLabel },
    ...options,
  };
}

/**
 * Creates a logarithmic axis with ticks at powers of ten, and at 2 and 5 for a short range.
 * @param {string} title
 */
export function createLogAxis(title) {
  return createAxis(title, {
    type: "logarithmic",
    bounds: "data",
    afterDataLimits(/** @type {import("chart.js").Scale} */ scale) {
      scale.min /= 1.4;
      scale.max *= 1.4;
    },
    afterBuildTicks(/** @type {import("chart.js").Scale} */ scale) {
      const mantissaPattern = scale.max < 100 * scale.min ? /^[125]\.000/ : /^1\.000/;
      scale.ticks = scale.ticks.filter(({ value }) =>
        value >= scale.min && value <= scale.max && mantissaPattern.test(value.toExponential(3))
      );
    },
    ticks: {
      maxRotation: 0,
      callback: (/** @type {unknown} */ x) => formatSignificant(Number(x), 1),
    },
  });
}

/**
 * Draws over a chart, inside its axes.
 * @param {(canvasContext: CanvasRenderingContext2D, chart: import("chart.js").Chart) => void} draw
 * @returns {Plugin}
 */
export function createOverlay(draw) {
  return {
    id: "overlay",
    afterDatasetsDraw(chart) {
      const { ctx: canvasContext, chartArea: area } = chart;
      canvasContext.save();
      canvasContext.beginPath();
      canvasContext.rect(area.left, area.top, area.width, area.height);
      canvasContext.clip();
      draw(canvasContext, /** @type {import("chart.js").Chart} */ (chart));
      canvasContext.restore();
    },
  };
}

/**
 * @param {CanvasRenderingContext2D} canvasContext
 * @param {[number, number]} from
 * @param {[number, number]} to
 */
export function drawLine(canvasContext, from, to, dashed = false) {
  canvasContext.strokeStyle = getColour("text", 0.8);
  canvasContext.lineWidth = 1.25;
  canvasContext.setLineDash(dashed ? [4, 4] : []);
  canvasContext.beginPath();
  canvasContext.moveTo(...from);
  canvasContext.lineTo(...to);
  canvasContext.stroke();
}

/**
 * Creates a titled chart, drawn once it is in the document. Input to `controls` redraws it.
 * @param {string} title
 * @param {string} caption also the canvas's accessible name
 * @param {() => Configuration} configure
 * @param {Child} [controls]
 */
export function createChartFigure(title, caption, configure, controls) {
  const canvas = h("canvas", { role: "img", "aria-label": `${title}. ${caption}` });
  function draw() {
    if (!canvas.isConnected) return;
    setDefaults();
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, configure());
    redrawCallbacks.set(canvas, draw);
  }
  requestAnimationFrame(draw);
  return h("figure", { class: "card chart", input: draw }, [
    h("div", { class: "title" }, h("h2", {}, title), controls),
    h("div", { class: "canvas" }, canvas),
    h("figcaption", { class: "hint" }, caption),
  ]);
}
