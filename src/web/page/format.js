// Formats numbers, durations and timestamps for display.

export const MISSING = "–";

/** @param {string} text */
function normalizeSigns(text) {
  return text.replace(/^-(?=[0.]+$)/, "").replace("e+", "e").replaceAll("-", "−");
}

/**
 * Returns the decimal exponent of `x` after rounding to `digits` significant digits.
 * @param {number} x
 * @param {number} digits
 */
function getExponent(x, digits = 17) {
  return Number(x.toExponential(digits - 1).split("e")[1]);
}

/** @param {number} power */
function needsExponent(power) {
  return power < -6 || power > 8;
}

/**
 * By significant digits. Creating a formatter costs far more than using one.
 * @type {Intl.NumberFormat[]}
 */
const significantFormatters = [];

/** @param {number | null | undefined} x */
export function formatSignificant(x, digits = 3) {
  if (x === null || x === undefined) return MISSING;
  const rounded = Number(x.toPrecision(digits));
  if (needsExponent(getExponent(rounded, digits))) return normalizeSigns(rounded.toExponential());
  significantFormatters[digits] ??= new Intl.NumberFormat("en-US", {
    maximumSignificantDigits: digits,
  });
  return normalizeSigns(significantFormatters[digits].format(rounded));
}

/**
 * Rounds `x` to a multiple of 10^`lastExponent`, with at most 17 significant digits.
 * @param {number} x
 * @param {number} lastExponent
 * @param {boolean} isScientific
 */
function formatToExponent(x, lastExponent, isScientific) {
  const digits = Math.min(getExponent(x) - lastExponent + 1, 17);
  if (x === 0 && isScientific) return "0";
  if (digits < 1 && (isScientific || lastExponent > 0)) {
    return Math.abs(x) < 10 ** lastExponent / 2
      ? "0"
      : formatSignificant(Math.sign(x) * 10 ** lastExponent);
  }
  // Rounding may carry into a new first digit.
  if (isScientific) {
    return normalizeSigns(x.toExponential(digits - 1 + getExponent(x, digits) - getExponent(x)));
  }
  if (lastExponent > 0) return normalizeSigns(Number(x.toPrecision(digits)).toFixed());
  return normalizeSigns(x.toFixed(x === 0 ? -lastExponent : digits - 1 - getExponent(x)));
}

/**
 * Rounds an estimate, its error bar and its interval at the bar's second significant digit. The bar
 * is the interval's longer side, so an estimate whose interval is withheld has none.
 * @param {IntervalEstimate & {mcse?: number | null, exact?: boolean}} statistic
 * @returns {{estimate: string, bar: string | null, interval: string | null}}
 */
export function roundEstimate({ estimate, interval, mcse, exact }) {
  if (estimate === null) return { estimate: MISSING, bar: null, interval: null };
  if (exact) return { estimate: formatSignificant(estimate, 15), bar: null, interval: null };
  const bar = interval ? Math.max(estimate - interval[0], interval[1] - estimate) : mcse;
  const lastExponent = getExponent(bar ?? 0, 2) - 1;
  const power = getExponent(Math.max(Math.abs(estimate), bar ?? 0));
  // Scientific notation is no shorter for a large number that is known to the units digit.
  const isScientific = needsExponent(power) && (power < 0 || lastExponent > 0);
  const formatValue = (/** @type {number} */ x) =>
    bar ? formatToExponent(x, lastExponent, isScientific) : formatSignificant(x, 6);
  return {
    estimate: formatValue(estimate),
    bar: interval && bar
      ? (bar < 1e-7 ? normalizeSigns(bar.toExponential(1)) : formatValue(bar))
      : null,
    interval: interval && interval.map(formatValue).join(" to "),
  };
}

/** @param {IntervalEstimate} statistic */
export function formatWithErrorBar(statistic) {
  const { estimate, bar } = roundEstimate(statistic);
  return bar ? `${estimate} ± ${bar}` : estimate;
}

/** @param {number} n */
export function formatCount(n, noun = "") {
  const digits = n.toLocaleString("en-US");
  return noun ? `${digits} ${noun}${n === 1 ? "" : "s"}` : digits;
}

/**
 * Formats a tick label with enough digits to distinguish it from adjacent ticks.
 * @param {number} x
 * @param {number} step between ticks
 */
export function formatTick(x, step) {
  return formatSignificant(x, Math.min(Math.max(getExponent(x) - getExponent(step) + 2, 2), 17));
}

/** @param {number} fraction */
export function formatPercent(fraction) {
  return `${formatSignificant(100 * fraction, 10)}%`;
}

/**
 * Formats a cost relative to independent sampling, such as "8× less".
 * @param {number | null} ratio
 */
export function formatRatio(ratio) {
  if (!ratio) return MISSING;
  const factor = formatSignificant(ratio < 1 ? 1 / ratio : ratio, 2);
  return factor === "1" ? "the same" : `${factor}× ${ratio < 1 ? "less" : "more"}`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 0.001) return "under 1 ms";
  if (seconds < 1) return `${formatSignificant(seconds * 1000, 2)} ms`;
  if (seconds < 100) return `${formatSignificant(seconds, 2)} s`;
  if (seconds < 6000) return `${formatSignificant(seconds / 60, 2)} min`;
  return `${formatSignificant(seconds / 3600, 2)} h`;
}

/**
 * Formats `time` in the local time zone, omitting the current year.
 * @param {string} time
 */
export function formatTimestamp(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const clock = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
  return date.toLocaleString(undefined, { year, month: "short", day: "numeric", ...clock });
}
