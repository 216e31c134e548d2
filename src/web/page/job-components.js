// Components that the job list and the job page share.
import { requestJson } from "./api.js";
import { h } from "./dom.js";
import { formatTimestamp, formatWithErrorBar, roundEstimate } from "./format.js";

/** @type {JobState[]} */
export const STATES = ["queued", "running", "done", "failed", "cancelled"];

/** @param {Job} job */
export function isActive(job) {
  return job.state === "queued" || job.state === "running";
}

/** @param {Job} job */
export function getJobTitle(job) {
  return job.name ?? `Job ${job.id}`;
}

/**
 * @param {string} id
 * @param {Child} label
 */
export function createJobLink(id, label = id) {
  return h("a", { href: `#/jobs/${encodeURIComponent(id)}` }, label);
}

/** @param {Record<string, string>} filters */
export function getListUrl(filters) {
  return `#/jobs?${new URLSearchParams(filters)}`;
}

/**
 * Posts to a route that creates a job, and navigates to its page. The short wait avoids showing a
 * progress bar for a fast job.
 * @param {string} path
 * @param {string} [body]
 */
export async function startJob(path, body) {
  /** @type {Job} */
  const job = await requestJson(`${path}?wait=0.3`, { method: "POST", body });
  location.hash = createJobLink(job.id).hash;
}

/** @param {Job | Sweep} job */
export function createStateBadge({ state }) {
  return h("span", { class: `badge ${state}` }, state);
}

/** @param {Job} job */
export function createTagLinks({ tags }) {
  return tags.map((tag) => h("a", { class: "tag", href: getListUrl({ tag }) }, tag));
}

/** @param {Job | Sweep} job */
export function createTimestamp({ created_at }) {
  return h("time", { datetime: created_at, title: created_at }, formatTimestamp(created_at));
}

/** @param {Job} job */
export function createProgressBar({ progress: { evaluations_done: done, evaluations: total } }) {
  return h("div", { class: "progress" }, [
    h("progress", { value: done, max: total, "aria-label": "Evaluations done" }),
    `${total ? Math.floor(100 * done / total) : 0}%`,
  ]);
}

/**
 * Returns the first derived output, whose arguments are usually auxiliary; or the first output.
 * @param {Output[]} outputs
 */
export function getMainOutput(outputs) {
  return outputs.find((output) => "bias" in output) ?? outputs[0];
}

/**
 * Renders a job's progress or main estimate on one line.
 * @param {Job} job
 * @returns {Child}
 */
export function renderOutcomeSummary(job) {
  const { result, error } = job;
  const renderMuted = (/** @type {string} */ text) => h("span", { class: "muted" }, text);
  if (isActive(job)) return createProgressBar(job);
  if (!result) return error && renderMuted(error.code.replaceAll("_", " "));
  if (result.pilot) return renderMuted(`${result.pilot.candidates.length} methods compared`);

  if (result.outputs.length === 0) return renderMuted("purged");

  const main = getMainOutput(result.outputs), otherCount = result.outputs.length - 1;
  const warnings = result.diagnostics.map(({ code }) => code.replaceAll("_", " "));
  return [
    formatWithErrorBar(main),
    !roundEstimate(main).interval && renderMuted(main.exact ? " exact" : " no interval"),
    otherCount > 0 && renderMuted(` ${main.name}, +${otherCount}`),
    warnings.length > 0 && h("span", { class: "flag", title: warnings.join(", ") }, "warning"),
  ];
}
