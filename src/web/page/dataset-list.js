// The list of datasets, and the form that uploads one.
import { requestJson, sendRequest } from "./api.js";
import {
  createButton,
  createCard,
  createCopyButton,
  createLabelledField,
  createSelect,
  h,
  setChildren,
} from "./dom.js";
import { formatCount } from "./format.js";
import { renderPagedList } from "./paged-list.js";
import { formatJsonValue } from "./spec.js";

const DISPLAYED_ID_LENGTH = 12;

/** @param {() => Promise<void>} onUpload */
function renderUploadForm(onUpload) {
  const createChoice = (/** @type {string} */ name, /** @type {string[]} */ values) =>
    createSelect({ name }, [
      ["", "detect"],
      ...values.map((value) => /** @type {[string, string]} */ ([value, value])),
    ]);
  const createRowInput = (/** @type {string} */ name) => h("input", { name, type: "number" });
  const fileInput = h("input", { type: "file", name: "file" });
  const options = [
    createChoice("delimiter", ["comma", "semicolon", "tab", "pipe", "space"]),
    createChoice("decimal", ["point", "comma"]),
    ...["header_row", "first_row", "last_row"].map(createRowInput),
  ];
  async function upload() {
    const body = fileInput.files?.[0];
    if (!body) throw new Error("Choose a CSV file.");
    const given = options.filter(({ value }) => value).map(({ name, value }) => [name, value]);
    await sendRequest(`v1/datasets?${new URLSearchParams(given)}`, { method: "POST", body });
    await onUpload();
  }
  return createCard("Upload a CSV file", [
    createLabelledField("File", fileInput),
    h("div", { class: "filters" }, options.map((input) => createLabelledField(input.name, input))),
    h("div", { class: "actions" }, createButton("Upload", upload, "primary")),
  ]);
}

/**
 * Renders the choice of a column, and a button that copies the param for it.
 * @param {Dataset} dataset
 */
function renderColumnPicker({ id, columns, unusable_columns: unusableColumns }) {
  const unusableByName = new Map(unusableColumns.map((column) => [column.name, column]));
  const options = columns.map((name) => {
    const unusable = unusableByName.get(name);
    const label = unusable ? `${name} (row ${unusable.row} is not a number)` : name;
    return h("option", { value: name, disabled: unusable !== undefined }, label);
  });
  const select = h("select", { "aria-label": "Column" }, options);
  return h("div", { class: "actions" }, [
    select,
    createCopyButton("Copy as param", () => formatJsonValue({ dataset: id, column: select.value })),
  ]);
}

/**
 * @param {RouteContext} context
 * @returns {Promise<View>}
 */
export async function renderDatasetList(context) {
  const { user } = context, listElement = h("div", { class: "stack" });

  /** @param {Dataset} dataset */
  function renderCells(dataset) {
    async function deleteDataset() {
      if (!confirm("Delete this dataset? A job that used it then needs its file to replay.")) {
        return;
      }
      await requestJson(`v1/datasets/${dataset.id}`, { method: "DELETE" });
      await refresh();
    }
    const mayDelete = user.role === "admin" ||
      (user.role !== "reader" && dataset.owners.includes(user.name));
    return [
      h("code", { title: dataset.id }, dataset.id.slice(0, DISPLAYED_ID_LENGTH)),
      formatCount(dataset.row_count),
      renderColumnPicker(dataset),
      dataset.owners.join(", "),
      mayDelete && createButton("Delete", deleteDataset, "danger"),
    ];
  }

  async function refresh() {
    const headers = ["Dataset", "Rows", "Columns", "Owners", "Actions"];
    setChildren(listElement, await renderPagedList("datasets", context, headers, renderCells));
  }

  await refresh();
  const content = h("div", { class: "stack" }, [
    h("div", { class: "heading" }, h("h1", {}, "Datasets")),
    user.role !== "reader" && renderUploadForm(refresh),
    listElement,
  ]);
  return { title: "Datasets", content };
}
