// One page of the list of sweeps or of datasets.
import { requestJson } from "./api.js";
import { createTable, h } from "./dom.js";

const PAGE_SIZE = 50;

/**
 * Fetches and renders the page that the route's `cursor` selects, with links to other pages.
 * @template Item
 * @param {"sweeps" | "datasets"} collection
 * @param {RouteContext} context
 * @param {string[]} headers
 * @param {(item: Item) => Child[]} renderCells
 */
export async function renderPagedList(collection, { query, signal }, headers, renderCells) {
  const cursor = query.get("cursor") ?? "";
  const search = new URLSearchParams({ cursor, limit: String(PAGE_SIZE) });
  /** @type {Record<typeof collection, Item[]> & {next: string | null}} */
  const page = await requestJson(`v1/${collection}?${search}`, { signal });
  const rows = page[collection].map(renderCells);
  const olderUrl = `#/${collection}?${new URLSearchParams({ cursor: page.next ?? "" })}`;
  return [
    h("div", { class: "card" }, [
      rows.length > 0
        ? createTable(collection, headers, rows)
        : h("p", { class: "empty" }, `There are no ${collection}.`),
    ]),
    h("div", { class: "actions" }, [
      cursor && h("a", { class: "button", href: `#/${collection}` }, "Newest"),
      page.next && h("a", { class: "button", href: olderUrl }, "Older"),
    ]),
  ];
}
