// The charts of a result.
import { h } from "./dom.js";
import { formatCount } from "./format.js";
import {
  createAxis,
  createChartFigure,
  createLogAxis,
  createOverlay,
  drawLine,
  getColour,
} from "./plot.js";

export const MAX_DISPLAYED_UNITS = 128;
const MAX_DISPLAYED_INPUTS = 12;

/** @typedef {import("./plot.js").Configuration} Configuration */

/**
 * @param {{x: number, y: number}[]} data
 * @param {{x: object, y: object}} scales
 * @param {import("./plot.js").Plugin[]} plugins
 * @returns {Configuration}
 */
function configureScatter(data, scales, ...plugins) {
  const isDense = data.length > 300;
  const dataset = {
    data,
    pointRadius: data.length > 64 ? 2.25 : 4,
    backgroundColor: getColour("series-0", isDense ? 0.45 : 0.9),
    borderWidth: 0,
  };
  return { type: "scatter", data: { datasets: [dataset] }, options: { scales }, plugins };
}

/**
 * @param {Unit[]} units
 * @param {number} column
 * @param {Output} output
 * @param {Estimates} result
 */
export function createUnitChart(units, column, { name, estimate, interval }, result) {
  const data = units.slice(0, MAX_DISPLAYED_UNITS).map(({ index, value }) => ({
    x: index,
    y: value[column],
  }));
  const noun = result.unit === "net" ? "replicate" : result.unit;
  const band = createOverlay((canvasContext, { scales: { y }, chartArea: { left, right } }) => {
    if (interval) {
      const [bottom, top] = interval.map((end) => y.getPixelForValue(end));
      canvasContext.fillStyle = getColour("series-0", 0.16);
      canvasContext.fillRect(left, top, right - left, bottom - top);
    }
    const level = y.getPixelForValue(estimate ?? NaN);
    drawLine(canvasContext, [left, level], [right, level]);
  });
  const captionPrefix = data.length < result.units
    ? `The first ${data.length} of ${formatCount(result.units, noun)}. `
    : `Each dot is one ${noun}. `;
  return createChartFigure(
    `${noun[0].toUpperCase()}${noun.slice(1)}s around the interval`,
    `${captionPrefix}The line is the estimate${interval ? ", and the band its interval" : ""}.`,
    () =>
      configureScatter(data, {
        x: createAxis(noun, {
          min: -0.5,
          max: data.length - 0.5,
          grid: { display: false },
          ticks: { precision: 0, maxTicksLimit: 8, includeBounds: false },
        }),
        y: createAxis(name, { suggestedMin: interval?.[0], suggestedMax: interval?.[1] }),
      }, band),
  );
}

/**
 * @param {Unit[]} units
 * @param {number} column
 * @param {boolean} hasControls
 */
export function createPairChart(units, column, hasControls) {
  const data = units.flatMap(({ members }) =>
    members ? [{ x: members[0][column], y: members[1][column] }] : []
  );
  return createChartFigure(
    "f(X) against f(X′)",
    `The two members of ${formatCount(data.length, "pair")}${
      hasControls ? ", after the controls" : ""
    }. ` +
      "Pairs reduce the variance if the correlation is negative.",
    () => configureScatter(data, { x: createAxis("f(X)"), y: createAxis("f(X′)") }),
  );
}

/**
 * @param {number[][]} points the first points of replicate 0
 * @param {number} size of the whole net
 */
export function createNetChart(points, size) {
  const last = points[0].length - 1;
  const createCoordinateInput = (/** @type {string} */ label, /** @type {number} */ value) =>
    h("input", { type: "number", min: 0, max: last, value, required: true, "aria-label": label });
  const horizontalInput = createCoordinateInput("Coordinate across", 0),
    verticalInput = createCoordinateInput("Coordinate up", 1);
  const createCoordinateAxis = (/** @type {number} */ coordinate) =>
    createAxis(`coordinate ${coordinate}`, { min: 0, max: 1, ticks: { stepSize: 0.2 } });

  function createConfiguration() {
    const [i, j] = [horizontalInput, verticalInput].map((input) =>
      input.validity.valid ? input.valueAsNumber : 0
    );
    const data = points.map((point, index) => ({ x: point[i], y: last ? point[j] : index }));
    return configureScatter(data, {
      x: createCoordinateAxis(i),
      y: last ? createCoordinateAxis(j) : createAxis("point"),
    });
  }
  const captionPrefix = points.length < size
    ? `The first ${formatCount(points.length)} of the`
    : "The";
  return createChartFigure(
    "The points",
    `${captionPrefix} ${formatCount(size, "point")} of replicate 0, in the unit cube.`,
    createConfiguration,
    last > 0 && h("div", { class: "coordinates" }, horizontalInput, "×", verticalInput),
  );
}

/**
 * @param {Histogram} histogram
 * @param {Output} output
 */
export function createHistogramChart(
  { low, high, counts, below, above },
  { name, estimate, quantiles = [] },
) {
  const width = (high - low) / counts.length;
  const total = counts.reduce((sum, n) => sum + n, below + above);
  const data = counts.map((n, bin) => ({ x: low + (bin + 0.5) * width, y: 100 * n / total }));
  const marks = createOverlay((canvasContext, { scales: { x }, chartArea: { top, bottom } }) => {
    [estimate, ...quantiles.map((quantile) => quantile.estimate)].forEach((value, index) => {
      const pixel = x.getPixelForValue(value ?? NaN);
      drawLine(canvasContext, [pixel, top], [pixel, bottom], index > 0);
    });
  });
  const caption = `Over ${formatCount(total, "evaluation")}` +
    (below + above ? `, ${formatCount(below + above)} of them off the scale` : "") +
    `. The line is the mean${quantiles.length ? ", and the dashes are the quantiles" : ""}.`;
  return createChartFigure("Distribution of the output", caption, () => ({
    type: "bar",
    data: { datasets: [{ data, backgroundColor: getColour("series-0", 0.8) }] },
    options: {
      datasets: { bar: { barPercentage: 0.9, categoryPercentage: 1 } },
      scales: {
        x: createAxis(name, { min: low, max: high, offset: false, grid: { display: false } }),
        y: createAxis("% of evaluations"),
      },
    },
    plugins: [marks],
  }));
}

/** @param {Sensitivity[]} indices */
export function createSensitivityChart(indices) {
  const inputs = [...indices].sort((a, b) => (b.total ?? 0) - (a.total ?? 0)).slice(
    0,
    MAX_DISPLAYED_INPUTS,
  );
  const kinds = /** @type {const} */ ([["first", "First order"], ["total", "Total"]]);
  const whiskers = createOverlay((canvasContext, chart) => {
    kinds.forEach(([kind], datasetIndex) => {
      if (!chart.isDatasetVisible(datasetIndex)) return;
      chart.getDatasetMeta(datasetIndex).data.forEach(({ y }, row) => {
        const ends = inputs[row][`${kind}_interval`] ?? [NaN, NaN];
        const [from, to] = ends.map((end) => chart.scales.x.getPixelForValue(end));
        drawLine(canvasContext, [from, y], [to, y]);
        for (const x of [from, to]) drawLine(canvasContext, [x, y - 3], [x, y + 3]);
      });
    });
  });
  const caption = "The share of the variance due to each input alone, and with its interactions. " +
    "Whiskers are intervals." +
    (indices.length > inputs.length ? ` The top ${inputs.length} are shown.` : "");
  return createChartFigure("Sensitivity", caption, () => ({
    type: "bar",
    data: {
      labels: inputs.map(({ input }) => input),
      datasets: kinds.map(([kind, label], datasetIndex) => ({
        label,
        data: inputs.map((input) => input[kind]),
        backgroundColor: getColour(`series-${datasetIndex}`, 0.85),
        maxBarThickness: 22,
      })),
    },
    options: {
      indexAxis: "y",
      plugins: { legend: { display: true } },
      scales: {
        x: createAxis("share of the variance", { suggestedMin: 0, grace: "2%" }),
        y: { grid: { display: false }, ticks: { autoSkip: false } },
      },
    },
    plugins: [whiskers],
  }));
}

/** @param {Pilot} pilot */
export function createConvergenceChart({ candidates, output }) {
  const shapes = ["circle", "rect", "triangle", "rectRot"];
  const createDataset = (
    /** @type {Candidate} */ { label, ladder },
    /** @type {number} */ index,
  ) => ({
    label,
    // A logarithmic axis cannot show an MCSE of zero.
    data: ladder.flatMap(({ evaluations, mcse }) => mcse ? [{ x: evaluations, y: mcse }] : []),
    showLine: true,
    borderWidth: 2,
    pointStyle: shapes[index % shapes.length],
    borderColor: getColour(`series-${index % 6}`),
    backgroundColor: getColour(`series-${index % 6}`),
  });
  return createChartFigure(
    "Convergence",
    `The standard error of ${output} at each size tried. Lower is better. ` +
      "A slope is what was seen here, and no promise for larger runs.",
    () => ({
      type: "scatter",
      data: { datasets: candidates.map(createDataset) },
      options: {
        plugins: { legend: { display: true } },
        scales: { x: createLogAxis("evaluations"), y: createLogAxis("standard error") },
      },
    }),
  );
}
