// The list of sweeps, and the form that sweeps the params of an earlier job.
import { getJobPath, requestJson } from "./api.js";
import { createCard, createLabelledField, h, showError } from "./dom.js";
import { createStateBadge, createTimestamp, getJobTitle } from "./job-components.js";
import { renderPagedList } from "./paged-list.js";
import { formatJsonValue, getJobSpec } from "./spec.js";
import { describeProgress, getSweepTitle } from "./sweep-page.js";

/** @param {string} id */
function getSweepUrl(id) {
  return `#/sweeps/${encodeURIComponent(id)}`;
}

/**
 * @param {RouteContext} context
 * @returns {Promise<View>}
 */
export async function renderSweepList(context) {
  const headers = ["Sweep", "State", "Progress", "Params", "Owner", "Created"];
  const list = await renderPagedList("sweeps", context, headers, (/** @type {Sweep} */ sweep) => [
    h("a", { href: getSweepUrl(sweep.id) }, getSweepTitle(sweep)),
    createStateBadge(sweep),
    describeProgress(sweep),
    sweep.swept_params.join(", "),
    sweep.owner,
    createTimestamp(sweep),
  ]);
  const content = h("div", { class: "stack" }, [
    h("div", { class: "heading" }, h("h1", {}, "Sweeps")),
    h("p", { class: "hint" }, "To start one, open a job that has params, and choose Sweep."),
    list,
  ]);
  return { title: "Sweeps", content };
}

/**
 * A comma that no space follows may be a decimal comma or separate thousands, so it is rejected.
 * @param {HTMLInputElement} input
 */
function parseValues(input) {
  return input.value.trim().split(/,?\s+/).map((text) => {
    if (text !== "" && Number.isFinite(Number(text))) return Number(text);
    throw new Error(`${input.name} has "${text}". Write numbers with spaces between them.`);
  });
}

/**
 * @param {RouteContext} context whose query names the `job`
 * @returns {Promise<View>}
 */
export async function renderSweepForm({ query, signal }) {
  /** @type {Job} */
  const job = await requestJson(getJobPath(query.get("job") ?? ""), { signal });
  const spec = getJobSpec(job);
  const inputs = Object.entries(spec.params ?? {})
    .filter(([, value]) => typeof value === "number")
    .map(([name, value]) => h("input", { name, placeholder: formatJsonValue(value) }));

  async function startSweep() {
    const filled = inputs.filter((input) => input.value.trim() !== "");
    if (filled.length === 0) throw new Error("Give the values of at least one param.");
    const grid = Object.fromEntries(filled.map((input) => [input.name, parseValues(input)]));
    const body = formatJsonValue({ spec, grid });
    /** @type {Sweep} */
    const sweep = await requestJson("v1/sweeps?wait=0.3", { method: "POST", body });
    location.hash = getSweepUrl(sweep.id);
  }
  const button = h("button", { class: "button primary", type: "submit" }, "Run the sweep");
  function submit(/** @type {Event} */ event) {
    event.preventDefault();
    button.disabled = true;
    startSweep().catch(showError).finally(() => button.disabled = false);
  }
  const title = `Sweep: ${getJobTitle(job)}`;
  const content = h("form", { class: "stack", submit }, [
    h("div", { class: "heading" }, h("h1", {}, title)),
    createCard("Values", [
      h("p", { class: "hint" }, "List values as 90 100 110. Every combination is one job."),
      h("div", { class: "fields" }, inputs.map((input) => createLabelledField(input.name, input))),
    ]),
    h("div", { class: "actions" }, button),
  ]);
  return { title, content, focus: inputs[0] };
}
