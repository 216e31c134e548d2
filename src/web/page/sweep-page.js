// The page of one sweep: its progress, plot, table and actions.
import { pollUntilDone, requestJson, sendRequest } from "./api.js";
import {
  createButton,
  createCallout,
  createCard,
  createTable,
  downloadBlob,
  formatMessage,
  h,
  setChildren,
} from "./dom.js";
import { formatCount, formatWithErrorBar, MISSING } from "./format.js";
import { createJobLink, createStateBadge, createTimestamp, getListUrl } from "./job-components.js";
import { formatJsonValue } from "./spec.js";
import { createSweepChart } from "./sweep-chart.js";

const MAX_PLOTTED_ROWS = 10_000;
const MAX_TABLE_ROWS = 200;
const MAX_TABLE_OUTPUTS = 8;

/** @param {Sweep} sweep */
export function getSweepTitle(sweep) {
  return sweep.name ?? `Sweep ${sweep.id}`;
}

/** @param {Sweep} sweep */
export function describeProgress({ progress }) {
  return [
    `${formatCount(progress.points_done)} of ${formatCount(progress.points, "point")} done`,
    progress.points_failed && `${formatCount(progress.points_failed)} failed`,
    progress.points_cancelled && `${formatCount(progress.points_cancelled)} cancelled`,
  ].filter(Boolean).join(", ");
}

/**
 * @param {string} path of the sweep
 * @param {AbortSignal} signal
 */
async function fetchRows(path, signal) {
  /** @type {SweepRow[]} */
  const rows = [];
  for (let isLast = false; !isLast && rows.length < MAX_PLOTTED_ROWS;) {
    const query = `offset=${rows.length}&limit=${MAX_PLOTTED_ROWS - rows.length}`;
    /** @type {{rows: SweepRow[], next: number | null}} */
    const page = await requestJson(`${path}/results?${query}`, { signal });
    rows.push(...page.rows);
    isLast = page.next === null;
  }
  return rows;
}

/** @param {SweepRow} row */
function renderNote({ state, error, diagnostics }) {
  if (error) return formatMessage(error.detail);
  if (state !== "done") return state;
  const codes = diagnostics.map(({ code }) => code.replaceAll("_", " "));
  return codes.length > 0 && h("span", { class: "flag", title: codes.join(", ") }, "warning");
}

/**
 * @param {Sweep} sweep
 * @param {SweepRow[]} rows
 */
function renderTable({ swept_params: paramNames, progress }, rows) {
  const shownRows = rows.slice(0, MAX_TABLE_ROWS);
  const names = shownRows.flatMap(({ outputs }) => outputs?.map(({ name }) => name) ?? []);
  const outputNames = [...new Set(names)].slice(0, MAX_TABLE_OUTPUTS);
  const cells = shownRows.map((row) => [
    ...paramNames.map((name) => row.params ? formatJsonValue(row.params[name]) : MISSING),
    ...outputNames.map((name) => {
      const output = row.outputs?.find((candidate) => candidate.name === name);
      return output ? formatWithErrorBar(output) : MISSING;
    }),
    row.job ? createJobLink(row.job) : MISSING,
    renderNote(row),
  ]);
  return createCard("Results", [
    shownRows.length < progress.points &&
    h("p", { class: "hint" }, [
      `The table has the first ${formatCount(shownRows.length, "point")}, and the plot `,
      `${formatCount(rows.length)}. The CSV has all of them.`,
    ]),
    createTable("Results", [...paramNames, ...outputNames, "Job", "Note"], cells),
  ]);
}

/** @param {Sweep} sweep */
function renderProgress(sweep) {
  const { points_done: done, points_failed: failed, points } = sweep.progress;
  return createCard("Running", [
    h("div", { class: "progress" }, [
      h("progress", { value: done + failed, max: points, "aria-label": "Points ended" }),
    ]),
    h("p", {}, `${describeProgress(sweep)}. `, sweep.waiting),
  ]);
}

/**
 * @param {Sweep} sweep
 * @param {string} path
 * @param {User} user
 * @param {(sweep: Sweep) => Promise<void>} onChange receives the updated document
 */
function renderActions(sweep, path, user, onChange) {
  const isOwner = user.role === "admin" || (user.role !== "reader" && user.name === sweep.owner);
  const isRunning = sweep.state === "running";
  const cancel = () => sendRequest(`${path}/cancel`, { method: "POST" });
  const download = async () =>
    downloadBlob(`${sweep.id}.csv`, await (await sendRequest(`${path}/results?format=csv`)).blob());
  async function deleteUnits() {
    if (!confirm("Delete the units of this sweep's jobs? The table stays on record.")) return;
    await onChange(await requestJson(path, { method: "DELETE" }));
  }
  return h("div", { class: "actions" }, [
    isOwner && isRunning && createButton("Cancel", cancel, "danger"),
    h("a", { class: "button", href: getListUrl({ sweep: sweep.id }) }, "Its jobs"),
    !isRunning && createButton("Download CSV", download),
    isOwner && !isRunning && !sweep.units_deleted &&
    createButton("Delete units", deleteUnits, "danger"),
  ]);
}

/**
 * @param {string} id
 * @param {RouteContext} context
 * @returns {Promise<View>}
 */
export async function renderSweepPage(id, { user, signal }) {
  const path = `v1/sweeps/${encodeURIComponent(id)}`;
  const content = h("div", { class: "stack" });
  const outcomeElement = h("div", { id: "outcome", class: "stack" });

  /** @param {Sweep} sweep */
  async function render(sweep) {
    const rows = sweep.state === "running" ? null : await fetchRows(path, signal);
    setChildren(
      outcomeElement,
      rows
        ? [
          sweep.progress.points_failed > 0 &&
          createCallout("warning", h("p", {}, `${describeProgress(sweep)}.`)),
          createSweepChart(sweep, rows),
          renderTable(sweep, rows),
        ]
        : renderProgress(sweep),
    );
    const metadata = [
      formatCount(sweep.progress.points, "point"),
      `seed ${sweep.seed}`,
      sweep.owner,
      createTimestamp(sweep),
    ];
    const heading = h("div", { class: "heading" }, [
      h("div", {}, [
        h("div", { class: "title" }, h("h1", {}, getSweepTitle(sweep)), createStateBadge(sweep)),
        h("p", { class: "metadata" }, metadata.map((item) => h("span", {}, item))),
      ]),
      renderActions(sweep, path, user, render),
    ]);
    setChildren(content, heading, outcomeElement);
  }

  /** @type {Sweep} */
  const initial = await requestJson(path, { signal });
  await render(initial);
  pollUntilDone(signal, initial.state === "running" ? 50 : null, async () => {
    /** @type {Sweep} */
    const sweep = await requestJson(`${path}?wait=0.5`, { signal });
    if (sweep.state === "running") setChildren(outcomeElement, renderProgress(sweep));
    else await render(sweep);
    return sweep.state === "running" ? 50 : null;
  });
  return { title: getSweepTitle(initial), content };
}
