// Renders a completed run's statistics, and the charts of the selected output.
import { getJobPath, requestJson } from "./api.js";
import {
  createCard,
  createDefinitionList,
  createSelect,
  createTable,
  h,
  setChildren,
  showError,
} from "./dom.js";
import {
  formatCount,
  formatPercent,
  formatRatio,
  formatSignificant,
  formatWithErrorBar,
  MISSING,
  roundEstimate,
} from "./format.js";
import { getMainOutput } from "./job-components.js";
import * as charts from "./charts.js";
import { createSeriesChart } from "./series.js";

/** Limits on the units, and on their values, that are fetched for the charts. */
const MAX_FETCHED_UNITS = 1000, MAX_FETCHED_VALUES = 100_000;
/** Units that were not stored are recomputed. This limits the coordinates per page view. */
const MAX_RECOMPUTED_COORDINATES = 1e9;
/** A longer table of outputs goes below the charts. */
const MAX_LEADING_TABLE_ROWS = 32;

/**
 * An MCSE of 0 for an output that is not provably exact is shown as unknown.
 * @param {Output} output
 */
function formatStandardError({ mcse, exact }) {
  return mcse === 0 && !exact ? "unknown" : formatSignificant(mcse, 2);
}

/** @param {IntervalEstimate & {exact?: boolean}} statistic */
function formatInterval(statistic) {
  return roundEstimate(statistic).interval ?? (statistic.exact ? "exact" : "withheld");
}

/**
 * @param {Job} job
 * @param {Result & Estimates} result
 * @param {Output} output
 */
function renderHeadline(job, result, output) {
  const { estimate, bar } = roundEstimate(output);
  const level = formatPercent(job.protocol.confidence);
  const hasVarianceRatio = output.variance_ratio !== null && output.variance_ratio !== 1;
  const explanation = output.exact
    ? "Exact: algebra proves that every unit is equal"
    : output.interval
    ? `With ${level} confidence, from ${formatCount(result.units, `independent ${result.unit}`)}`
    : "No interval can be trusted here: see the warning above";
  return [
    h("div", {}, [
      h("p", { id: "estimate", title: String(output.estimate) }, [
        estimate,
        bar && [" ", h("span", {}, `± ${bar}`)],
      ]),
      h("p", { class: "hint" }, explanation),
    ]),
    createDefinitionList("statistics", [
      [`${level} interval`, formatInterval(output)],
      ["Standard error", formatStandardError(output)],
      ["Evaluations", formatCount(result.evaluations)],
      ["SD of the output", output.sd !== null && formatSignificant(output.sd)],
      ["Variance against plain", hasVarianceRatio && formatRatio(output.variance_ratio)],
      [
        "Correlation in a pair",
        output.correlation !== null && formatSignificant(output.correlation),
      ],
      ["Bias", output.bias !== undefined && formatSignificant(output.bias, 2)],
    ]),
  ];
}

/**
 * @param {Output[]} outputs
 * @param {string} level
 */
function renderOutputTable(outputs, level) {
  const headers = ["Output", "Estimate", `${level} interval`, "Standard error", "Variance"];
  const rows = outputs.map((output) => [
    h("code", {}, output.name),
    formatWithErrorBar(output),
    formatInterval(output),
    formatStandardError(output),
    output.exact ? MISSING : formatRatio(output.variance_ratio),
  ]);
  return createCard("All outputs", createTable("All outputs", headers, rows));
}

/**
 * Returns the estimate and the interval of a quantile, which are values of the output. Short ones
 * come from a discrete output, and are not rounded, which could give a value that it cannot take.
 * @param {IntervalEstimate} quantile
 */
function formatQuantile(quantile) {
  const { estimate, interval } = quantile;
  const isShort = (/** @type {number | null} */ x) => Number(x?.toPrecision(10)) === x;
  const formatUnrounded = (/** @type {number | null} */ x) => formatSignificant(x, 10);
  return [
    isShort(estimate) ? formatUnrounded(estimate) : roundEstimate(quantile).estimate,
    interval?.every(isShort)
      ? interval.map(formatUnrounded).join(" to ")
      : formatInterval(quantile),
  ];
}

/**
 * @param {Output} output
 * @param {string} level
 */
function renderDetailTables(output, level) {
  const [quantileRows, shortfallRows] = [output.quantiles, output.expected_shortfall].map((list) =>
    list?.map((quantile) => [formatPercent(quantile.p), ...formatQuantile(quantile)])
  );
  const gradientRows = output.gradient?.map((derivative) => [
    h("code", {}, derivative.param),
    formatWithErrorBar(derivative),
    formatInterval(derivative),
  ]);
  const pairRows = output.second_order?.map((index) => [
    ...index.inputs.map((input) => h("code", {}, input)),
    formatWithErrorBar(index),
  ]);
  const indexRows = output.sensitivity?.map((index) => [
    h("code", {}, index.input),
    formatWithErrorBar({ estimate: index.first, interval: index.first_interval }),
    formatWithErrorBar({ estimate: index.total, interval: index.total_interval }),
  ]);
  const renderTableCard = (
    /** @type {string} */ title,
    /** @type {string[]} */ headers,
    /** @type {Child[][] | undefined} */ rows,
  ) => rows && createCard(title, createTable(title, headers, rows));
  const estimateHeaders = ["Estimate", `${level} interval`];
  return [
    renderTableCard("Gradient", ["Param", ...estimateHeaders], gradientRows),
    renderTableCard("Quantiles", ["Probability", ...estimateHeaders], quantileRows),
    renderTableCard("Expected shortfall", ["Probability", ...estimateHeaders], shortfallRows),
    renderTableCard("Sobol' indices", ["Input", "First order", "Total"], indexRows),
    renderTableCard("Second-order indices", ["Input", "With", "Index"], pairRows),
  ];
}

/**
 * @param {Job} job
 * @param {Result & Estimates} result
 * @param {AbortSignal} signal
 * @returns {Promise<{units: Unit[], points: number[][]}>}
 */
async function fetchSample(job, result, signal) {
  if (job.units_deleted) return { units: [], points: [] };
  const path = getJobPath(job.id), { keep, points: size = 1, frozen: { dimension } } = job.protocol;
  const requested = result.unit === "pair" ? MAX_FETCHED_UNITS : charts.MAX_DISPLAYED_UNITS;
  const recomputeLimit = keep === "summaries"
    ? MAX_RECOMPUTED_COORDINATES / (size * dimension)
    : Infinity;
  const limit = Math.floor(
    Math.min(requested, recomputeLimit, MAX_FETCHED_VALUES / result.outputs.length),
  );
  const hasNet = result.unit === "net" && dimension > 0;
  /** @type {[{units: Unit[]}, {points: number[][]}]} */
  const [{ units }, { points }] = await Promise.all([
    limit > 1 ? requestJson(`${path}/units?limit=${limit}`, { signal }) : { units: [] },
    hasNet ? requestJson(`${path}/points?unit=0&limit=256`, { signal }) : { points: [] },
  ]);
  return { units, points };
}

/**
 * @param {Job} job
 * @param {Result & Estimates} result
 * @param {AbortSignal} signal
 */
export function renderEstimates(job, result, signal) {
  const { outputs } = result, level = formatPercent(job.protocol.confidence);
  const headline = h("div", { class: "headline" }), grid = h("div", { class: "charts" });
  const series = h("div", { class: "stack" });
  const outputSelect = createSelect(
    { id: "output", "aria-label": "Output", change: renderOutput },
    outputs.map(({ name }) => [name, name]),
  );
  let sample = { units: /** @type {Unit[]} */ ([]), points: /** @type {number[][]} */ ([]) };

  function renderOutput() {
    const column = outputSelect.selectedIndex, output = outputs[column];
    // A derived output is a function of means, and has no units of its own.
    const units = "bias" in output ? [] : sample.units;
    const hasControls = (job.protocol.controls ?? []).some((control) =>
      control.output === output.name
    );
    setChildren(headline, renderHeadline(job, result, output));
    setChildren(series, createSeriesChart(outputs, output, level));
    series.hidden = !series.hasChildNodes();
    setChildren(grid, [
      output.sensitivity && charts.createSensitivityChart(output.sensitivity),
      units.length > 0 && charts.createUnitChart(units, column, output, result),
      units[0]?.members && charts.createPairChart(units, column, hasControls),
      output.histogram && charts.createHistogramChart(output.histogram, output),
      sample.points.length > 0 && charts.createNetChart(sample.points, job.protocol.points ?? 0),
      renderDetailTables(output, level),
    ]);
  }

  outputSelect.value = getMainOutput(outputs).name;
  renderOutput();
  fetchSample(job, result, signal).then((loaded) => {
    sample = loaded;
    renderOutput();
  }).catch(showError);
  const hasSeveralOutputs = outputs.length > 1;
  const table = hasSeveralOutputs && renderOutputTable(outputs, level);
  return [
    createCard(
      ["Estimate of ", hasSeveralOutputs ? outputSelect : h("code", {}, outputs[0].name)],
      headline,
    ),
    series,
    outputs.length > MAX_LEADING_TABLE_ROWS ? [grid, table] : [table, grid],
  ];
}
