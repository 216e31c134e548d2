// The card that compares a job with another one.
import { getJobPath, requestJson } from "./api.js";
import { createCard, createTable, h, setChildren, showError } from "./dom.js";
import { formatPercent, formatSignificant, formatWithErrorBar, roundEstimate } from "./format.js";
import { createJobLink } from "./job-components.js";

/**
 * @param {Comparison} comparison
 * @param {string} otherId
 */
function renderDifferences({ paired, confidence, outputs }, otherId) {
  const headers = [
    "Output",
    "Difference",
    `${formatPercent(confidence)} interval`,
    "Standard error",
  ];
  const rows = outputs.map((output) => [
    h("code", {}, output.name),
    formatWithErrorBar(output),
    roundEstimate(output).interval ?? output.note ?? "exact",
    formatSignificant(output.mcse, 2),
  ]);
  const method = paired
    ? "They share a random stream, and are paired by unit."
    : "They are independent.";
  return [
    h("p", {}, "This job minus ", createJobLink(otherId), ". ", method),
    createTable("Differences", headers, rows),
  ];
}

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
export function renderComparison(job, signal) {
  if (!job.result || job.result.pilot || job.purged) return null;
  const input = h("input", {
    name: "with",
    required: true,
    placeholder: "The other job's id",
    "aria-label": "The other job's id",
  });
  const differences = h("div", { class: "stack" });

  async function compareJobs() {
    const otherId = input.value.trim(), query = new URLSearchParams({ with: otherId });
    setChildren(differences);
    showError(null);
    const comparison = await requestJson(`${getJobPath(job.id)}/compare?${query}`, { signal });
    setChildren(differences, renderDifferences(comparison, otherId));
  }

  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    compareJobs().catch(showError);
  }
  return createCard("Compare with another job", [
    h("form", { class: "actions", submit }, input, h("button", { class: "button" }, "Compare")),
    differences,
  ]);
}
