// The page of one job: its progress, result and actions.
import { getJobPath, pollUntilDone, requestJson, sendRequest } from "./api.js";
import { renderComparison } from "./comparison.js";
import {
  createButton,
  createCallout,
  createCard,
  createCopyButton,
  createDefinitionList,
  downloadBlob,
  formatMessage,
  h,
  setChildren,
} from "./dom.js";
import { renderEstimates } from "./estimates.js";
import { formatCount, formatDuration } from "./format.js";
import * as components from "./job-components.js";
import { renderOtherRuns, renderProtocol } from "./job-provenance.js";
import { renderLevels } from "./levels.js";
import { renderPilotReport } from "./pilot.js";
import {
  describeChoice,
  describeMethod,
  formatCurlCommand,
  formatCurlPost,
  formatJsonValue,
  formatSpec,
  getJobSpec,
} from "./spec.js";

/** The browser buffers a download in memory, so above this many values a curl command is offered. */
const MAX_DOWNLOAD_VALUES = 10_000_000;

/** @type {Record<string, string>} */
const DIAGNOSTIC_TITLES = {
  caller_draws: "The draws were given by the caller",
  control_mean_mismatch: "A control's stated mean looks wrong",
  dependent_inputs: "Some inputs depend on one another",
  discrete_units: "The units take only a few values",
  dominated: "The delta method is unreliable for this value",
  excluded_evaluations: "The model fails at some very improbable inputs",
  few_units: "The error bar is based on few units",
  heavy_tails: "A few units dominate the variance",
  input_saturated: "An input lost digits that this output depends on",
  precision_limited: "Rounding limits the precision",
  rare_event: "The event was rarely sampled",
  substituted_values: "Some evaluations failed and were replaced",
  target_not_met: "The target was not met",
  worse_than_iid: "Plain sampling would do better",
  zero_variance_observed: "All units are equal",
};

/**
 * Renders one callout per code, because the elements of a vector output often share a diagnostic.
 * @param {Diagnostic[]} diagnostics
 */
function renderDiagnostics(diagnostics) {
  return [...new Set(diagnostics.map(({ code }) => code))].map((code) => {
    const [first, ...others] = diagnostics.filter((diagnostic) => diagnostic.code === code).map((
      { output, message },
    ) =>
      h(
        "p",
        {},
        output && output !== "value" && [h("code", {}, output), " "],
        formatMessage(message),
      )
    );
    const more = h("summary", {}, `And ${formatCount(others.length, "more output")}`);
    return createCallout("warning", [
      h("strong", { title: code }, DIAGNOSTIC_TITLES[code] ?? code.replaceAll("_", " ")),
      first,
      others.length > 0 && h("details", {}, more, others),
    ]);
  });
}

/** @param {{ status: string, missed_probability: number | null }} search */
function renderSearch({ status, missed_probability }) {
  const limit = missed_probability === null
    ? ""
    : `, so an event with a probability below ${
      missed_probability.toPrecision(2)
    } may have been missed`;
  return h("p", { class: "hint" }, `The search for rare regions was ${status}${limit}.`);
}

/** @param {Job} job */
function createEvaluationsButton(job) {
  if (components.isActive(job) || job.units_deleted) return null;
  const path = `${getJobPath(job.id)}/evaluations?format=csv`;
  const outputCount = !job.result || job.result.pilot ? 1 : job.result.outputs.length;
  const rowLength = job.protocol.frozen.dimension + outputCount;
  if (job.progress.evaluations_done * rowLength > MAX_DOWNLOAD_VALUES) {
    return createCopyButton(
      "Copy evaluations command",
      () => `${formatCurlCommand(path)} --output evaluations.csv`,
    );
  }
  return createButton(
    "Download evaluations",
    async () => downloadBlob(`${job.id}.evaluations.csv`, await (await sendRequest(path)).blob()),
  );
}

/** @param {Job} job */
function createCsvButton({ id, result, units_deleted }) {
  if (!result || result.pilot || units_deleted) return null;
  const path = `${getJobPath(id)}/units?format=csv`;
  if (result.units * result.outputs.length > MAX_DOWNLOAD_VALUES) {
    return createCopyButton(
      "Copy CSV command",
      () => `${formatCurlCommand(path)} --output units.csv`,
    );
  }
  return createButton(
    "Download CSV",
    async () => downloadBlob(`${id}.csv`, await (await sendRequest(path)).blob()),
  );
}

/**
 * Creates the buttons that delete the units of an ended job, and that purge it, after confirmation.
 * @param {Job} job
 * @param {(job: Job) => void} onChange receives the updated document
 */
function createDeleteButtons(job, onChange) {
  const deleteJob = async (/** @type {string} */ query, /** @type {string} */ question) => {
    if (!confirm(`${question} This cannot be undone.`)) {
      return;
    }
    onChange(await requestJson(getJobPath(job.id) + query, { method: "DELETE" }));
  };
  const deleteUnits = () =>
    deleteJob("", "Delete this job's units? The result and the hashes stay on record.");
  const purge = () =>
    deleteJob(
      "?purge=true",
      "Erase this job's model, params and units? It can then not be replayed. " +
        "The hashes stay on record, and so does a result of under 64 KiB.",
    );
  return [
    !job.units_deleted && createButton("Delete units", deleteUnits, "danger"),
    !job.purged && createButton("Purge", purge, "danger"),
  ];
}

/**
 * @param {Job} job
 * @param {User} user
 * @param {(job: Job) => void} onChange
 */
function renderActions(job, user, onChange) {
  const path = getJobPath(job.id);
  const mayRun = user.role !== "reader";
  const isOwner = user.role === "admin" || (mayRun && user.name === job.owner);
  const cancel = () => sendRequest(`${path}/cancel`, { method: "POST" });
  return h("div", { class: "actions" }, [
    isOwner && components.isActive(job) && createButton("Cancel", cancel, "danger"),
    !job.purged &&
    [
      mayRun && !components.isActive(job) &&
      createButton("Replay", () => components.startJob(`${path}/replay`)),
      h(
        "a",
        { class: "button", href: `#/new?${new URLSearchParams({ job: job.id })}` },
        "Edit a copy",
      ),
      mayRun && getJobSpec(job).method !== "pilot" &&
      Object.values(job.protocol.params ?? {}).some((value) => typeof value === "number") &&
      h("a", { class: "button", href: `#/sweeps/new?job=${job.id}` }, "Sweep"),
      createCopyButton("Copy as curl", () => formatCurlPost(formatSpec(getJobSpec(job)))),
    ],
    createCsvButton(job),
    createEvaluationsButton(job),
    isOwner && !components.isActive(job) && createDeleteButtons(job, onChange),
  ]);
}

/**
 * @param {Job} job
 * @param {User} user
 * @param {(job: Job) => void} onChange
 */
function renderHeader(job, user, onChange) {
  const { started_at: start, ended_at: end } = job;
  const elapsed = start && end && formatDuration((Date.parse(end) - Date.parse(start)) / 1000);
  const metadata = [
    describeMethod(job.protocol),
    job.sweep && h("a", { href: `#/sweeps/${job.sweep}` }, "part of a sweep"),
    elapsed,
    job.reused_values > 0 && `${formatCount(job.reused_values, "value")} reused`,
    job.owner,
    components.createTimestamp(job),
  ];
  return h("div", { class: "heading" }, [
    h("div", {}, [
      h(
        "div",
        { class: "title" },
        h("h1", {}, components.getJobTitle(job)),
        components.createStateBadge(job),
      ),
      h(
        "p",
        { class: "metadata" },
        metadata.map((item) => item && h("span", {}, item)),
        components.createTagLinks(job),
      ),
      job.protocol.frozen.pilot_evaluations
        ? h("p", { class: "hint choice" }, describeChoice(job))
        : null,
    ]),
    renderActions(job, user, onChange),
  ]);
}

/** @param {Job} job */
function renderReplayStatus({ replay }) {
  if (!replay) return null;
  const prefix = ["A replay of ", components.createJobLink(replay.of), ". "];
  if (replay.identical === null) return createCallout("plain", h("p", {}, prefix, replay.note));
  if (replay.identical) {
    return createCallout("success", h("p", {}, prefix, "The two agree, bit for bit."));
  }
  return createCallout("warning", h("p", {}, prefix, "The two differ. ", replay.note));
}

/** @param {Job} job */
function renderProgress(job) {
  const { evaluations_done: done, evaluations: total } = job.progress;
  return createCard(job.state === "queued" ? "Waiting for a worker" : "Running", [
    components.createProgressBar(job),
    h("p", {}, `${formatCount(done)} of ${formatCount(total, "evaluation")}. `, job.waiting),
    h("p", { class: "hint" }, [
      "There is no estimate until the run ends. ",
      "Stopping when one looks good would make its error bar too small.",
    ]),
  ]);
}

/** @param {Problem} error */
function renderFailure(error) {
  /** @type {[string, Child][]} */
  const inputs = Object.entries(error.inputs ?? {}).map(([name, x]) => [name, formatJsonValue(x)]);
  return createCard("The job failed", [
    createCallout("error", h("p", {}, formatMessage(error.detail))),
    inputs.length > 0 &&
    [h("h3", {}, "The inputs that failed"), createDefinitionList("record", inputs)],
  ]);
}

/**
 * @param {Job} job
 * @param {RouteContext} context
 * @returns {Child}
 */
function renderOutcome(job, context) {
  const { result, error } = job;
  if (components.isActive(job)) return renderProgress(job);
  if (job.state === "failed" && error) return renderFailure(error);
  if (!result) {
    return createCallout("plain", h("p", {}, "It was cancelled, so there is no estimate."));
  }
  if (!result.pilot && result.outputs.length === 0) {
    return createCallout("plain", h("p", {}, "Its result was large, so the purge erased it too."));
  }
  return [
    renderDiagnostics(result.diagnostics),
    result.pilot
      ? renderPilotReport(job, result.pilot, context)
      : [renderEstimates(job, result, context.signal), renderLevels(result)],
    result.search && renderSearch(result.search),
  ];
}

/**
 * @param {string} id
 * @param {RouteContext} context
 * @returns {Promise<View>}
 */
export async function renderJobPage(id, context) {
  const { user, signal } = context;
  /** @type {Job} */
  let job = await requestJson(getJobPath(id), { signal });
  const content = h("div", { class: "stack" });
  const outcomeElement = h("div", { id: "outcome", class: "stack" });

  function render() {
    setChildren(outcomeElement, renderOutcome(job, context));
    setChildren(
      content,
      renderHeader(job, user, replaceJob),
      renderReplayStatus(job),
      outcomeElement,
      [
        renderProtocol(job),
        renderComparison(job, signal),
        renderOtherRuns(job, signal),
      ],
    );
  }

  /** @param {Job} updated */
  function replaceJob(updated) {
    job = updated;
    render();
  }

  // Long polling: the daemon responds when the job ends or the wait expires.
  const getPollDelay = () => components.isActive(job) ? 50 : null;
  pollUntilDone(signal, getPollDelay(), async () => {
    const previous = job;
    job = await requestJson(`${getJobPath(id)}?wait=0.5`, { signal });
    if (job.state !== previous.state || job.protocol_hash !== previous.protocol_hash) render();
    else setChildren(outcomeElement, renderProgress(job));
    return getPollDelay();
  });
  render();
  return { title: components.getJobTitle(job), content };
}
