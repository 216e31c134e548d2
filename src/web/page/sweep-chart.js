// The plot of a sweep: one output against one param, with a curve for each setting of the others.
import { createLabelledField, createSelect, h } from "./dom.js";
import { formatWithErrorBar } from "./format.js";
import { getMainOutput } from "./job-components.js";
import { createAxis, createChartFigure, createOverlay, getColour } from "./plot.js";
import { formatJsonValue } from "./spec.js";

const SERIES_COLOUR_COUNT = 6;
/** With more curves than this, the points are not joined. */
const MAX_CURVE_COUNT = 50;
const CAP_HALF_WIDTH = 3;

/** @typedef {{x: number, y: number, output: Output, params: string}} Point */

/** @param {[string, unknown][]} entries */
function formatParams(entries) {
  return entries.map(([name, value]) => `${name} = ${formatJsonValue(value)}`).join(", ");
}

/**
 * Returns the points of each curve by its label, in ascending order of x.
 * @param {SweepRow[]} rows
 * @param {string} paramName on the x axis; "" for the index of the point
 * @param {string} outputName
 */
function groupCurves(rows, paramName, outputName) {
  /** @type {Map<string, Point[]>} */
  const curves = new Map();
  for (const row of rows) {
    const output = row.outputs?.find(({ name }) => name === outputName);
    if (!output || output.estimate === null) continue;
    const entries = Object.entries(row.params ?? {});
    const label = paramName && formatParams(entries.filter(([name]) => name !== paramName));
    const x = paramName ? Number(row.params?.[paramName]) : row.point;
    if (!curves.has(label)) curves.set(label, []);
    curves.get(label)?.push({ x, y: output.estimate, output, params: formatParams(entries) });
  }
  for (const points of curves.values()) points.sort((a, b) => a.x - b.x);
  return curves;
}

/**
 * Up to SERIES_COLOUR_COUNT curves have distinct colours. More have one, darkening in order.
 * @param {number} index
 * @param {number} count
 */
function getCurveColour(index, count) {
  if (count <= SERIES_COLOUR_COUNT) return getColour(`series-${index}`);
  return getColour("series-0", 0.25 + 0.75 * index / (count - 1));
}

/** @param {{data: Point[], borderColor: string}[]} datasets */
function createIntervalBars(datasets) {
  return createOverlay((canvasContext, chart) => {
    datasets.forEach(({ data, borderColor }, index) => {
      if (!chart.isDatasetVisible(index)) return;
      canvasContext.strokeStyle = borderColor;
      canvasContext.lineWidth = 1.25;
      canvasContext.beginPath();
      for (const { x, output: { interval } } of data) {
        const centre = chart.scales.x.getPixelForValue(x);
        const ends = (interval ?? []).map((end) => chart.scales.y.getPixelForValue(end));
        for (const end of ends) {
          canvasContext.moveTo(centre - CAP_HALF_WIDTH, end);
          canvasContext.lineTo(centre + CAP_HALF_WIDTH, end);
        }
        canvasContext.moveTo(centre, ends[0]);
        canvasContext.lineTo(centre, ends[1]);
      }
      canvasContext.stroke();
    });
  });
}

/**
 * @param {SweepRow[]} rows
 * @param {string} paramName
 * @param {string} outputName
 * @returns {import("./plot.js").Configuration}
 */
function configureChart(rows, paramName, outputName) {
  const curves = groupCurves(rows, paramName, outputName), points = [...curves.values()].flat();
  const isJoined = paramName !== "" && curves.size <= MAX_CURVE_COUNT;
  const groups = isJoined ? [...curves] : [/** @type {[string, Point[]]} */ (["", points])];
  const datasets = groups.map(([label, data], index) => ({
    label,
    data,
    showLine: isJoined,
    borderWidth: 1.25,
    pointRadius: points.length > 200 ? 1.5 : 3,
    pointStyle: data.map(({ output }) => output.interval ? "circle" : "crossRot"),
    borderColor: getCurveColour(index, groups.length),
    backgroundColor: getCurveColour(index, groups.length),
  }));
  const ends = points.flatMap(({ y, output }) => output.interval ?? [y]);
  const describePoint = (/** @type {{raw: unknown}} */ { raw }) => {
    const { params, output } = /** @type {Point} */ (raw);
    return `${params}: ${formatWithErrorBar(output)}`;
  };
  return {
    type: "scatter",
    data: { datasets },
    options: {
      scales: {
        x: createAxis(paramName || "point", { grace: "2%" }),
        y: createAxis(outputName, {
          suggestedMin: Math.min(...ends),
          suggestedMax: Math.max(...ends),
        }),
      },
      plugins: {
        legend: { display: datasets.length > 1 && datasets.length <= SERIES_COLOUR_COUNT },
        tooltip: { callbacks: { label: describePoint } },
      },
    },
    plugins: [createIntervalBars(datasets)],
  };
}

/**
 * Returns the chart, or null if no row has a result.
 * @param {Sweep} sweep
 * @param {SweepRow[]} rows
 */
export function createSweepChart(sweep, rows) {
  const outputs = rows.flatMap((row) => row.outputs ?? []);
  if (outputs.length === 0) return null;
  const toChoice = (/** @type {string} */ name) => /** @type {[string, string]} */ ([name, name]);
  const scalarNames = sweep.swept_params.filter((name) =>
    rows.every(({ params }) => typeof params?.[name] === "number")
  );
  const paramSelect = createSelect({ name: "param" }, [
    ...scalarNames.map(toChoice),
    ["", "point"],
  ]);
  const outputNames = [...new Set(outputs.map(({ name }) => name))];
  const outputSelect = createSelect({ name: "output" }, outputNames.map(toChoice));
  outputSelect.value = getMainOutput(outputs).name;
  return createChartFigure(
    "Estimates and intervals",
    "Each bar is an interval, and a cross has none. All points have the same seed, so their " +
      "errors move together, and a smooth curve does not show that they are small.",
    () => configureChart(rows, paramSelect.value, outputSelect.value),
    h("div", { class: "actions" }, [
      createLabelledField("Output", outputSelect),
      createLabelledField("Against", paramSelect),
    ]),
  );
}
