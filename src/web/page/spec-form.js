// The editor's form, with validation errors shown next to their fields.
import { createCodeEditor } from "./code.js";
import {
  createButton,
  createCallout,
  createCard,
  createLabelledField,
  createSelect,
  formatMessage,
  h,
  setChildren,
} from "./dom.js";
import { METHOD_FIELDS } from "./draft.js";
import { formatCount } from "./format.js";
import { DESIGNS } from "./spec.js";

/** @type {Record<string, [label: string, hint: string]>} */
const METHODS = {
  rqmc: ["Nets", "Randomized quasi-Monte Carlo: evenly spread points. Best for a smooth model."],
  antithetic: ["Pairs", "Each point with its mirror image. Helps where the output is monotone."],
  iid: ["Plain", "Independent samples: the baseline that the others are measured against."],
  auto: ["Auto", "A pilot picks the method and size for your target. That run is then frozen."],
  multilevel: [
    "Multilevel",
    "Cheap approximations of the model do most of the work for your target.",
  ],
  pilot: ["Pilot", "Compares the methods on your model and recommends one. It gives no estimate."],
};

const RAW_INPUT_ATTRIBUTES = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/**
 * @param {string} name
 * @param {string} label
 */
function createTextField(name, label, placeholder = "") {
  return createLabelledField(label, h("input", { name, placeholder, ...RAW_INPUT_ATTRIBUTES }));
}

/**
 * Creates name and value rows, always ending with an empty row.
 * @param {Draft["params"]} initialParams
 */
function createParamRows(initialParams) {
  const element = h("div", { class: "params", input: ensureEmptyRow });
  const read = () =>
    [...element.children].map((row) => {
      const [name, value] = row.querySelectorAll("input");
      return /** @type {[string, string]} */ ([name.value, value.value]);
    });
  const isUsed = (/** @type {string[]} */ cells) => cells.join("").trim() !== "";

  function addRow(name = "", value = "") {
    const cell = (/** @type {string} */ role, /** @type {string} */ text) =>
      h("input", {
        value: text,
        placeholder: role,
        "aria-label": `Parameter ${role}`,
        ...RAW_INPUT_ATTRIBUTES,
      });
    element.append(h("div", {}, cell("name", name), "=", cell("value", value)));
  }
  function ensureEmptyRow() {
    if (read().every(isUsed)) addRow();
  }

  for (const [name, value] of initialParams) addRow(name, value);
  addRow();
  return { element, read: () => read().filter(isUsed) };
}

function createMethodFields() {
  const choices = Object.entries(METHODS).map(([value, [label]]) =>
    h("label", {}, h("input", { type: "radio", name: "method", value }), h("span", {}, label))
  );
  const hint = h("p", { class: "hint" });
  const fields = h("div", { class: "fields" }, [
    createTextField("levels", "Levels, cheapest first", "coarse, fine"),
    createTextField("costs", "Relative costs", "1, 16"),
    createTextField("target", "Target error bar"),
    createLabelledField(
      "Measured",
      createSelect({ name: "target_kind" }, [["relative", "Relative"], ["absolute", "Absolute"]]),
    ),
    createTextField("budget", "Budget of evaluations"),
    createTextField("points", "Points in a net"),
    createTextField("replicates", "Replicates", "16"),
    createLabelledField("Design", createSelect({ name: "design" }, Object.entries(DESIGNS))),
    createLabelledField(
      "Randomization",
      createSelect({ name: "randomization" }, [
        ["", "Default"],
        ["nested", "Nested"],
        ["linear", "Linear"],
        ["digital_shift", "Digital shift"],
        ["shift", "Shift"],
        ["permutation", "Permutation"],
      ]),
    ),
    h("label", { class: "check" }, h("input", { type: "checkbox", name: "tent" }), "Tent"),
  ]);

  /** @param {string} method */
  function showFields(method) {
    setChildren(hint, METHODS[method][1]);
    for (const label of fields.querySelectorAll("label")) {
      label.hidden = !METHOD_FIELDS[method].includes(label.control?.getAttribute("name") ?? "");
    }
  }
  const group = h(
    "div",
    { class: "segments", role: "radiogroup", "aria-label": "Method" },
    choices,
  );
  return { content: [group, hint, fields], showFields };
}

/**
 * @param {HTMLElement} form
 * @param {string} name
 */
function findControl(form, name) {
  return /** @type {HTMLInputElement | null} */ (form.querySelector(
    `[name="${CSS.escape(name)}"]`,
  ));
}

/**
 * Replaces the focused control's selection through the editing API, so that undo works.
 * @param {string} text
 */
function replaceSelection(text) {
  document.execCommand("insertText", false, text);
}

/** @param {Draft} draft */
export function createSpecForm(draft) {
  const model = h("textarea", { name: "model", "aria-label": "Model", ...RAW_INPUT_ATTRIBUTES });
  const more = h("textarea", {
    name: "more",
    rows: Math.min(draft.fields.more.split("\n").length + 1, 12),
    placeholder: '{"quantiles": [0.05, 0.95], "sensitivity": true}',
    ...RAW_INPUT_ATTRIBUTES,
  });
  const code = createCodeEditor(model),
    params = createParamRows(draft.params),
    method = createMethodFields();
  const errorElement = h("div", { id: "validation-error", role: "status" });

  const element = h("form", { class: "stack", submit: (event) => event.preventDefault() }, [
    createCard("Model", code.element, h("h3", {}, "Parameters"), params.element),
    createCard("Method", method.content),
    createCard("Options", [
      h("div", { class: "fields full-width" }, [
        createTextField("name", "Name"),
        createTextField("tags", "Tags", "paper, draft"),
      ]),
      h("div", { class: "fields full-width" }, [
        createTextField("outputs", "Outputs", "the last expression"),
        createTextField("seed", "Seed", "drawn at random"),
        createTextField("confidence", "Confidence", "0.95"),
      ]),
      createLabelledField("Other fields of the spec, as JSON", more),
    ]),
  ]);

  for (const [name, value] of Object.entries(draft.fields)) {
    const control = /** @type {HTMLInputElement} */ (element.elements.namedItem(name));
    if (control.type === "checkbox") control.checked = value !== "";
    else control.value = value;
  }

  /** @returns {Draft} */
  function read() {
    const data = new FormData(element);
    const fields = Object.keys(draft.fields).map((name) => [name, String(data.get(name) ?? "")]);
    return { fields: Object.fromEntries(fields), params: params.read() };
  }

  /**
   * Returns the control of the field that `problem` refers to.
   * @param {Problem} problem
   */
  function findInvalidControl({ field = "", line }) {
    const [key, name] = field.split(/[.[]/);
    if (key === "model" || (line && !key)) return model;
    if (more.value.includes(`"${key}"`)) return more;
    if (key !== "params") return findControl(element, key);
    const cells = [...params.element.querySelectorAll("input")];
    return cells[cells.findIndex((cell, i) => i % 2 === 0 && cell.value.trim() === name) + 1];
  }

  /**
   * Creates a button that applies `suggestion`, or returns null if its target is ambiguous.
   * @param {Problem} problem
   * @param {HTMLInputElement | HTMLTextAreaElement} control
   * @param {string | number} suggestion
   */
  function createFixButton(problem, control, suggestion) {
    const misspelt = problem.code === "unknown_field" && problem.field?.split(".").pop();
    const start = misspelt ? more.value.indexOf(`"${misspelt}"`) + 1 : 0;
    const isSize = typeof suggestion === "number";
    let selectInvalidText;
    if (control === model && problem.column) selectInvalidText = () => code.selectToken(problem);
    else if (isSize && control instanceof HTMLInputElement) {
      selectInvalidText = () => control.select();
    } else if (misspelt && start) {
      selectInvalidText = () => more.setSelectionRange(start, start + misspelt.length);
    } else return null;
    const apply = selectInvalidText;
    return createButton(`Use ${isSize ? formatCount(suggestion) : suggestion}`, () => {
      control.focus();
      apply();
      replaceSelection(String(suggestion));
    }, "small");
  }

  /**
   * Shows `problem` next to its field; null clears it.
   * @param {Problem | null} problem
   */
  function showProblem(problem) {
    const control = problem && findInvalidControl(problem);
    for (const marked of element.querySelectorAll("[aria-invalid]")) {
      marked.removeAttribute("aria-invalid");
      marked.removeAttribute("aria-describedby");
    }
    code.markError(problem && control === model ? problem : {});
    if (!problem) return setChildren(errorElement);

    control?.setAttribute("aria-invalid", "true");
    control?.setAttribute("aria-describedby", errorElement.id);
    const container = control?.closest(".code, .params, .fields") ?? control?.closest(".field");
    if (container) container.after(errorElement);
    else element.append(errorElement);
    const fixes = control &&
      problem.suggestions?.map((suggestion) => createFixButton(problem, control, suggestion));
    const lineLabel = control === model && problem.line &&
      h("strong", {}, `Line ${problem.line}. `);
    setChildren(
      errorElement,
      createCallout("error", h("p", {}, lineLabel || null, formatMessage(problem.detail)), fixes),
    );
  }

  const showMethod = () => method.showFields(read().fields.method);
  element.addEventListener("input", showMethod);
  showMethod();
  showProblem(null);
  return {
    element,
    read,
    showProblem,
    scrollToProblem: () => errorElement.scrollIntoView({ block: "center" }),
  };
}
