// A job's provenance: its frozen protocol, and the other runs of its problem.
import { getJobPath, requestJson, sendRequest } from "./api.js";
import { createCodeListing } from "./code.js";
import {
  createButton,
  createCard,
  createDefinitionList,
  downloadBlob,
  h,
  showError,
} from "./dom.js";
import { formatCount } from "./format.js";
import { createJobTable } from "./job-list.js";
import { createJobLink, getListUrl } from "./job-components.js";
import { formatJsonValue } from "./spec.js";

const MAX_DISPLAYED_RUNS = 8;
const MAX_VALUE_LENGTH = 400;

/**
 * @param {Record<string, unknown>} fields
 * @returns {[string, Child][]}
 */
function formatEntries(fields) {
  return Object.entries(fields).map(([key, value]) => {
    const text = typeof value === "string" ? value : formatJsonValue(value);
    return [key, text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text];
  });
}

/** @param {Job} job */
export function renderProtocol(job) {
  const { model, params, frozen, ...fields } = job.protocol;
  const downloadProtocol = async () => {
    const bytes = await (await sendRequest(`${getJobPath(job.id)}/protocol`)).blob();
    downloadBlob(`${job.id}.protocol.json`, bytes);
  };
  const pilotNote = frozen.pilot_evaluations &&
    ` A pilot of ${
      formatCount(frozen.pilot_evaluations, "evaluation")
    }, on separate streams, chose it.`;
  const { chosen_by, ...versions } = frozen;
  return createCard("Frozen protocol", [
    h("p", { class: "hint" }, "Fixed and stored before the first evaluation.", pilotNote || null),
    job.purged
      ? h("p", {}, "The model and params have been purged.")
      : createCodeListing(model, job.error ?? {}),
    createDefinitionList("constants", formatEntries(params ?? {})),
    createDefinitionList("record settings", formatEntries({ ...fields, ...versions })),
    createDefinitionList("record hashes", [
      ["Job", job.id],
      ["Protocol hash", job.protocol_hash],
      ["Chosen by", chosen_by],
      ["Result digest", job.result?.digest],
      ["Device", job.device],
    ]),
    !job.purged &&
    h("div", { class: "actions" }, createButton("Download protocol", downloadProtocol)),
  ]);
}

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
export function renderOtherRuns(job, signal) {
  const { runs_of_problem: runs, shares_stream_with: sameSeedIds, problem_hash: problem } = job;
  const table = createJobTable();
  table.update([]);
  requestJson(`v1/jobs?${new URLSearchParams({ problem, limit: String(MAX_DISPLAYED_RUNS) })}`, {
    signal,
  })
    .then((/** @type {JobPage} */ { jobs }) => table.update(jobs.filter(({ id }) => id !== job.id)))
    .catch(showError);

  const runCountMessage = runs > 1
    ? `This problem has been run ${
      formatCount(runs)
    } times, replays aside. Report every run: keeping ` +
      "the one that looks best makes its error bar too small. "
    : "This problem has been run once, replays aside. ";
  return createCard("Other runs of this problem", [
    h(
      "p",
      { class: "hint" },
      runCountMessage,
      runs > 1 && h("a", { href: getListUrl({ problem }) }, "See all"),
    ),
    sameSeedIds.length > 0 && h("p", { class: "hint" }, [
      "These have the same seed, so they are not independent of this run: ",
      sameSeedIds.map((id, index) => [index > 0 && ", ", createJobLink(id)]),
    ]),
    table.element,
  ]);
}
