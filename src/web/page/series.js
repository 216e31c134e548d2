// Plots a vector output as a series: its mean, and a band between each pair of its quantiles.
import { formatCount, formatPercent } from "./format.js";
import { createAxis, createChartFigure, getColour } from "./plot.js";

/** A shorter vector is more likely a list of unrelated values than a series. */
const MIN_SERIES_LENGTH = 8;

/**
 * Returns the name of the vector, or of the matrix row, of which the output `name` is an element.
 * @param {string} name
 */
function getSeriesName(name) {
  const [, vector, row] = /^(\w+)\[(?:(\d+),)?\d+\]$/.exec(name) ?? [];
  return row === undefined ? vector : `${vector}[${row},:]`;
}

/**
 * @param {Output[]} elements
 * @param {(element: Output) => number | null | undefined} getValue
 */
function createLine(elements, getValue) {
  const data = elements.map((element, x) => ({ x, y: getValue(element) ?? NaN }));
  return { data, showLine: true, pointRadius: 0, borderWidth: 0, tension: 0 };
}

/**
 * Returns the two datasets of a filled band.
 * @param {string} label
 * @param {Output[]} elements
 * @param {(element: Output) => (number | null | undefined)[]} getEnds
 */
function createBand(label, elements, getEnds) {
  const [low, high] = [0, 1].map((end) => createLine(elements, (each) => getEnds(each)[end]));
  const backgroundColor = getColour("series-0", 0.2);
  return [{ ...low, label: `${label}, low` }, { ...high, label, fill: "-1", backgroundColor }];
}

/**
 * Returns the datasets of the quantiles: bands from the outside in, and a line for one left over.
 * @param {Output[]} elements
 * @param {{p: number, index: number}[]} levels in increasing order
 */
function createQuantileDatasets(elements, levels) {
  const bands = levels.slice(0, levels.length >> 1).flatMap((low, rank) => {
    const high = levels[levels.length - 1 - rank];
    return createBand(
      `${formatPercent(low.p)} to ${formatPercent(high.p)}`,
      elements,
      ({ quantiles }) => [low, high].map(({ index }) => quantiles?.[index].estimate),
    );
  });
  if (levels.length % 2 === 0) return bands;
  const { p, index } = levels[levels.length >> 1];
  const line = createLine(elements, ({ quantiles }) => quantiles?.[index].estimate);
  const style = { borderWidth: 1.5, borderDash: [4, 4], borderColor: getColour("series-1") };
  return [...bands, { ...line, ...style, label: `${formatPercent(p)} quantile` }];
}

/**
 * Returns the chart of the series that `output` belongs to, or null if there is none.
 * @param {Output[]} outputs
 * @param {Output} output
 * @param {string} level of the intervals
 */
export function createSeriesChart(outputs, output, level) {
  const name = getSeriesName(output.name);
  const elements = outputs.filter((each) => name && getSeriesName(each.name) === name);
  if (elements.length < MIN_SERIES_LENGTH) return null;
  const levels = (output.quantiles ?? []).map(({ p }, index) => ({ p, index }));
  levels.sort((a, b) => a.p - b.p);
  const caption = `The line is the mean of each of ${formatCount(elements.length, "element")}. ` +
    (levels.length > 1
      ? "A band lies between two quantiles of each element; a path may leave it."
      : `The band is the ${level} interval of that mean. Request quantiles to see the spread.`);
  const createDatasets = () => [
    {
      ...createLine(elements, ({ estimate }) => estimate),
      label: "mean",
      borderWidth: 2,
      borderColor: getColour("series-0"),
      backgroundColor: getColour("series-0"),
    },
    ...createQuantileDatasets(elements, levels),
    ...levels.length > 1 ? [] : createBand(`${level} interval`, elements, (e) => e.interval ?? []),
  ];
  return createChartFigure(`Series ${name}`, caption, () => ({
    type: "scatter",
    data: { datasets: createDatasets() },
    options: {
      interaction: { mode: "index", intersect: false },
      plugins: {
        legend: {
          display: true,
          onClick: () => {},
          labels: { filter: ({ text }) => !text.endsWith(", low") },
        },
      },
      scales: {
        x: createAxis("index", { min: 0, max: elements.length - 1, grid: { display: false } }),
        y: createAxis(name),
      },
    },
  }));
}
