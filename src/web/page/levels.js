// The table of a multilevel run's levels.
import { createCard, createTable, h } from "./dom.js";
import { formatCount, formatPercent, formatSignificant, MISSING } from "./format.js";

/** @param {Level} level */
function formatLevel({ name, coefficient, evaluations, cost_share, variance_share }) {
  if (coefficient === 0) return [h("code", {}, name), "dropped", MISSING, MISSING, MISSING];
  return [
    h("code", {}, name),
    formatSignificant(coefficient),
    formatCount(evaluations),
    formatPercent(cost_share),
    variance_share === null ? MISSING : formatPercent(variance_share),
  ];
}

/** @param {Estimates} result */
export function renderLevels({ levels, cost = 0, level_difference: difference }) {
  if (!levels) return null;
  const headers = ["Level", "Coefficient", "Evaluations", "Share of cost", "Share of variance"];
  const [coarse, fine] = levels.slice(-2).map((level) => level.name);
  const costNote = `The pilot and the run cost ${
    formatCount(Math.ceil(cost))
  } evaluations of ${fine}.`;
  const biasNote = typeof difference?.estimate === "number" &&
    ` ${fine} − ${coarse} has mean ${
      formatSignificant(difference.estimate, 2)
    }, with standard error ${
      formatSignificant(difference.mcse, 2)
    }. That indicates the bias of ${fine}, which the interval does not include.`;
  return createCard("Levels", [
    createTable("The levels", headers, levels.map(formatLevel)),
    h("p", { class: "hint" }, costNote, biasNote),
  ]);
}
