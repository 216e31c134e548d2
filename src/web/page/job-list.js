// The list of jobs, newest first, refreshed by polling.
import { pollUntilDone, requestJson } from "./api.js";
import {
  createButton,
  createLabelledField,
  createSelect,
  h,
  setChildren,
  showError,
} from "./dom.js";
import * as components from "./job-components.js";
import { describeMethod } from "./spec.js";

const PAGE_SIZE = 25;
const FILTERS = ["state", "name", "tag", "problem", "sweep", "cursor"];
const HEADERS = ["Job", "State", "Estimate", "Method", "Owner", "Created"];

/**
 * Renders the cells after the name, which change while the job runs.
 * @param {Job} job
 */
function renderStatusCells(job) {
  const cells = [
    components.createStateBadge(job),
    components.renderOutcomeSummary(job),
    describeMethod(job.protocol),
    job.owner,
    components.createTimestamp(job),
  ];
  return cells.map((cell) => h("td", {}, cell));
}

/** Creates a table that reuses its rows across updates, which preserves the focus. */
export function createJobTable() {
  const body = h("tbody");
  /** @type {Map<string, {row: HTMLTableRowElement, version: string}>} */
  const rowCache = new Map();

  /** @param {Job} job */
  function getRow(job) {
    const version = `${job.state} ${job.progress.evaluations_done}`;
    const cached = rowCache.get(job.id);
    if (cached?.version === version) return cached.row;
    const row = cached?.row ?? h("tr", {}, [
      h("th", { scope: "row" }, [
        components.createJobLink(job.id, components.getJobTitle(job)),
        job.replay && h("span", { class: "tag" }, "replay"),
        components.createTagLinks(job),
      ]),
    ]);
    while (row.cells.length > 1) row.deleteCell(-1);
    row.append(...renderStatusCells(job));
    rowCache.set(job.id, { row, version });
    return row;
  }

  /** @param {Job[]} jobs */
  function update(jobs) {
    for (const [id, { row }] of rowCache) {
      if (jobs.some((job) => job.id === id)) continue;
      row.remove();
      rowCache.delete(id);
    }
    jobs.map(getRow).forEach((row, index) => {
      if (body.rows[index] !== row) body.insertBefore(row, body.rows[index] ?? null);
    });
    element.hidden = jobs.length === 0;
  }

  const head = h("tr", {}, HEADERS.map((header) => h("th", { scope: "col" }, header)));
  const element = h("table", { class: "jobs" }, h("thead", {}, head), body);
  return { element, update };
}

/**
 * Creates a datalist of the values seen so far, because filters match whole values only.
 * @param {string} id
 */
function createSuggestionList(id) {
  const element = h("datalist", { id }), seen = new Set();
  function add(/** @type {string[]} */ values) {
    for (const value of values) {
      if (!seen.has(value)) element.append(new Option(value));
      seen.add(value);
    }
  }
  return { element, add };
}

/**
 * @param {Record<string, string>} filters which the form edits
 * @param {() => void} onChange
 */
function createFilterForm(filters, onChange) {
  const states = components.STATES.map((state) => /** @type {[string, string]} */ ([state, state]));
  const controls = {
    Name: h("input", { name: "name", type: "search", list: "names" }),
    Tag: h("input", { name: "tag", type: "search", list: "tags" }),
    State: createSelect({ name: "state" }, [["", "any"], ...states]),
  };
  /**
   * @param {string} name
   * @param {string} value
   */
  function setFilter(name, value) {
    delete filters.cursor;
    if (value) filters[name] = value;
    else delete filters[name];
    onChange();
  }
  const fields = Object.entries(controls).map(([label, control]) => {
    control.value = filters[control.name] ?? "";
    control.addEventListener("input", () => setFilter(control.name, control.value.trim()));
    return createLabelledField(label, control);
  });
  function createClearButton(/** @type {string} */ name) {
    const button = createButton(`One ${name} only ✕`, () => {
      button.remove();
      setFilter(name, "");
    });
    return button;
  }
  const submit = (/** @type {Event} */ event) => event.preventDefault();
  return h("form", { class: "filters", role: "search", submit }, [
    fields,
    filters.problem && createClearButton("problem"),
    filters.sweep && createClearButton("sweep"),
  ]);
}

/**
 * @param {RouteContext} context
 * @returns {Promise<View>}
 */
export async function renderJobList({ query, signal }) {
  const filters = Object.fromEntries([...query].filter(([name]) => FILTERS.includes(name)));
  const buildQuery = () => new URLSearchParams({ ...filters, limit: String(PAGE_SIZE) }).toString();
  const table = createJobTable(),
    names = createSuggestionList("names"),
    tags = createSuggestionList("tags");
  const empty = h("p", { class: "empty", role: "status" });
  const newest = h("a", { class: "button" }, "Newest"),
    older = h("a", { class: "button" }, "Older");

  /** Returns the delay until the next refresh, in milliseconds. */
  async function refresh() {
    const requestedQuery = buildQuery();
    /** @type {JobPage} */
    const { jobs, next } = await requestJson(`v1/jobs?${requestedQuery}`, { signal });
    if (requestedQuery !== buildQuery()) return 1000;
    table.update(jobs);
    names.add(jobs.flatMap((job) => job.name ?? []));
    tags.add(jobs.flatMap((job) => job.tags));
    const { cursor, ...activeFilters } = filters;
    empty.hidden = jobs.length > 0;
    setChildren(
      empty,
      Object.keys(filters).length ? "No job matches." : "No job has been run yet.",
    );
    Object.assign(newest, { hidden: !cursor, href: components.getListUrl(activeFilters) });
    Object.assign(older, {
      hidden: !next,
      href: components.getListUrl({ ...activeFilters, cursor: next ?? "" }),
    });
    return jobs.some(components.isActive) ? 500 : 2000;
  }

  const form = createFilterForm(filters, () => {
    history.replaceState(null, "", components.getListUrl(filters));
    refresh().catch(showError);
  });
  pollUntilDone(signal, await refresh(), refresh);

  const content = h("div", { class: "stack" }, [
    h("div", { class: "heading" }, h("h1", {}, "Jobs"), form, names.element, tags.element),
    h("div", { class: "card unpadded" }, table.element, empty),
    h("div", { class: "actions" }, newest, older),
  ]);
  return { title: "Jobs", content };
}
