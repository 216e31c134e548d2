// A pilot's comparison of the methods, and its recommendation.
import { createButton, createCard, createTable, h } from "./dom.js";
import { formatRatio, formatSignificant } from "./format.js";
import { startJob } from "./job-components.js";
import { createConvergenceChart } from "./charts.js";
import { describeMethod, formatSpec } from "./spec.js";

/** @param {Interval | null} interval */
function formatRange(interval) {
  return interval?.map((end) => formatSignificant(end)).join(" to ");
}

/**
 * @param {Job} job
 * @param {Pilot} pilot
 * @param {RouteContext} context
 */
export function renderPilotReport(job, pilot, { user }) {
  const getEditUrl = (candidate = "") => `#/new?${new URLSearchParams({ job: job.id, candidate })}`;
  const spec = { ...job.name && { name: job.name }, ...pilot.recommended };
  const runButton = createButton("Run it", () => startJob("v1/jobs", formatSpec(spec)), "primary");

  const headers = ["Method", "Variance ratio", "Time for equal error", "Slope"];
  const rows = pilot.candidates.map((candidate, index) => [
    job.purged ? candidate.label : h("a", { href: getEditUrl(candidate.label) }, candidate.label),
    [
      formatSignificant(candidate.variance_ratio, 2),
      h("div", { class: "hint" }, formatRange(candidate.variance_ratio_interval)),
    ],
    formatRatio(job.timings?.candidates[index]?.time_ratio ?? null),
    formatSignificant(candidate.convergence, 2),
  ]);

  return [
    h("section", { class: "card heading" }, [
      h("div", {}, [
        h("h2", {}, "Recommended"),
        h("p", { class: "recommended" }, describeMethod(spec)),
        h("p", { class: "hint" }, pilot.reason),
      ]),
      !job.purged && h("div", { class: "actions" }, [
        h("a", { class: "button", href: getEditUrl() }, "Edit it"),
        user.role !== "reader" && runButton,
      ]),
    ]),
    h("div", { class: "charts" }, [
      createConvergenceChart(pilot),
      createCard("Against plain sampling", createTable("The methods compared", headers, rows)),
    ]),
  ];
}
