// The job editor: the example gallery, the form, and validation by the daemon as the user types.
import { ApiError, getJobPath, requestJson } from "./api.js";
import { createButton, createCopyButton, h, setChildren } from "./dom.js";
import { draftToJson, loadDraft, saveDraft, specToDraft } from "./draft.js";
import { formatCount, formatDuration } from "./format.js";
import { startJob } from "./job-components.js";
import { createSpecForm } from "./spec-form.js";
import { formatCurlPost, getJobSpec, getModelText } from "./spec.js";

const VALIDATION_DEBOUNCE_MS = 250;

/**
 * Returns the leading comment of the model of `spec`.
 * @param {Spec} spec
 */
function getDescription(spec) {
  return (/^(#.*\n)*/.exec(getModelText(spec))?.[0] ?? "").replace(/^#\s*/gm, "").trim();
}

/**
 * @param {Spec[]} examples
 * @param {Spec | undefined} selected
 */
function renderGallery(examples, selected) {
  const renderExample = (/** @type {Spec} */ example) => {
    const href = `#/new?${new URLSearchParams({ example: example.name ?? "" })}`;
    return h("a", {
      href,
      "aria-current": example === selected && "true",
      title: getDescription(example),
    }, [
      h("strong", {}, example.name),
      h("span", {}, getDescription(example)),
    ]);
  };
  return h("nav", { class: "gallery", "aria-label": "Examples" }, [
    h("h2", {}, "Examples"),
    h("div", {}, examples.map(renderExample)),
  ]);
}

/**
 * Returns the spec of the job `id`, or of the pilot candidate that the query names.
 * @param {string} id
 * @param {RouteContext} context
 */
async function fetchJobSpec(id, { query, signal }) {
  /** @type {Job} */
  const job = await requestJson(getJobPath(id), { signal });
  if (job.purged) throw new Error("The job's model and params have been purged.");
  const label = query.get("candidate"), pilot = job.result?.pilot;
  if (!pilot || label === null) return getJobSpec(job);
  const spec = pilot.candidates.find((candidate) => candidate.label === label)?.spec ??
    pilot.recommended;
  return { ...job.name && { name: job.name }, ...spec };
}

/** @param {Validation} validation */
function formatValidation({ dimension, evaluations, outputs, cost }) {
  const time = cost.core_seconds && `${formatDuration(cost.core_seconds)} on one core, roughly`;
  const counts = [formatCount(dimension, "dimension"), formatCount(outputs.length, "output")];
  return [...counts, formatCount(evaluations, "evaluation"), time].filter(Boolean).join(" · ");
}

/**
 * @param {RouteContext} context
 * @returns {Promise<View>}
 */
export async function renderEditor(context) {
  const { query, user, signal } = context;
  /** @type {Spec[]} */
  const examples = await requestJson("static/gallery.json", { signal });
  const id = query.get("job"), saved = loadDraft();
  const namedExample = examples.find(({ name }) => name === query.get("example"));
  const example = id ? undefined : namedExample ?? (saved ? undefined : examples[0]);
  const spec = id ? await fetchJobSpec(id, context) : example;
  const form = createSpecForm(spec ? specToDraft(spec) : /** @type {Draft} */ (saved));

  const status = h("p", { id: "status", role: "status" });
  /**
   * @param {"success" | "error" | "busy"} severity
   * @param {Child} message
   */
  function showStatus(severity, message) {
    status.className = severity;
    setChildren(status, message);
  }

  /** @param {unknown} error */
  function reportError(error) {
    const isSpecError = error instanceof ApiError &&
      [413, 422, undefined].includes(error.problem.status);
    form.showProblem(isSpecError ? error.problem : null);
    const showButton = createButton("Show", form.scrollToProblem, "borderless small");
    showStatus(
      "error",
      isSpecError ? ["Not ready to run.", showButton] : /** @type {Error} */ (error).message,
    );
  }

  // A response is stale, and ignored, if the form changed after its request.
  let editCount = 0, timer = 0;
  async function validateForm() {
    const requestEditCount = editCount;
    try {
      const options = { method: "POST", body: draftToJson(form.read()), signal };
      const validation = /** @type {Validation} */ (await requestJson("v1/validate", options));
      if (requestEditCount !== editCount) return;
      form.showProblem(null);
      showStatus("success", formatValidation(validation));
    } catch (error) {
      if (requestEditCount === editCount) reportError(error);
    }
  }

  const runButton = createButton("Run", async () => {
    saveDraft(form.read());
    try {
      await startJob("v1/jobs", draftToJson(form.read()));
    } catch (error) {
      reportError(error);
      form.scrollToProblem();
    }
  }, "primary");
  runButton.title = user.role === "reader" ? "Your token may only read" : "Ctrl+Enter";
  runButton.disabled = user.role === "reader";

  const sidebar = renderGallery(examples, example);
  form.element.addEventListener("input", () => {
    editCount++;
    status.className = "busy";
    clearTimeout(timer);
    timer = setTimeout(validateForm, VALIDATION_DEBOUNCE_MS);
    // The URL now refers to the draft, so a reload preserves the edits.
    saveDraft(form.read());
    if (location.hash !== "#/new") history.replaceState(null, "", "#/new");
    sidebar.querySelector("[aria-current]")?.removeAttribute("aria-current");
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runButton.click();
  }, { signal });
  showStatus("busy", "Checking…");
  validateForm();

  const copyButton = createCopyButton(
    "Copy as curl",
    () => formatCurlPost(draftToJson(form.read())),
  );
  const content = h("div", { class: "editor" }, [
    h("div", { class: "stack" }, [
      h("h1", {}, "New job"),
      form.element,
      h("div", { class: "run-bar" }, status, h("div", { class: "actions" }, copyButton, runButton)),
    ]),
    sidebar,
  ]);
  return { title: "New job", content };
}
