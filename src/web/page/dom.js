// Creates all DOM elements. No string is ever parsed as HTML, so user text cannot become markup.

/** @typedef {string | number | boolean | null | undefined | ((event: Event) => unknown)} Attribute */

/**
 * Creates an element, as in hyperscript. A function attribute is a listener for that event.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, Attribute>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, String(value));
  }
  setChildren(element, children);
  return element;
}

/**
 * Replaces the children of `element`.
 * @param {Element} element
 * @param {Child[]} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren();
  const append = (/** @type {Child} */ child) => {
    if (Array.isArray(child)) child.forEach(append);
    else if (child) element.append(child);
  };
  append(children);
}

/** @param {"view" | "navigation" | "notice"} id */
export function getRegion(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Shows `error` above the view; null clears it.
 * @param {unknown} error
 */
export function showError(error) {
  const cancelled = error instanceof DOMException && error.name === "AbortError";
  if (cancelled) return;
  const message = error instanceof Error ? error.message : "";
  if (getRegion("notice").textContent !== message) {
    setChildren(getRegion("notice"), message && createCallout("error", message));
  }
}

/**
 * Creates a button that ignores clicks while `action` runs, and shows the error if it throws.
 * @param {string} label
 * @param {() => unknown} action
 */
export function createButton(label, action, className = "") {
  const element = h("button", { type: "button", class: `button ${className}`, click }, label);
  async function click() {
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    showError(null);
    try {
      await action();
    } catch (error) {
      showError(error);
    }
    element.removeAttribute("aria-busy");
  }
  return element;
}

/**
 * @param {string} label
 * @param {() => string} text
 */
export function createCopyButton(label, text, className = "") {
  const element = createButton(label, async () => {
    const copied = text();
    try {
      await navigator.clipboard.writeText(copied);
    } catch {
      showCopyDialog(copied);
      return;
    }
    setChildren(element, "Copied");
    setTimeout(() => setChildren(element, label), 1500);
  }, className);
  element.setAttribute("aria-live", "polite");
  return element;
}

/**
 * The fallback when clipboard access is denied, as it is over plain HTTP.
 * @param {string} text
 */
function showCopyDialog(text) {
  const textarea = h("textarea", { readonly: true, rows: 12, "aria-label": "Text to copy" }, text);
  const dialog = h("dialog", { class: "card" }, h("h2", {}, "Copy this"), textarea);
  dialog.append(createButton("Close", () => dialog.close()));
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  textarea.select();
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function downloadBlob(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * @param {"success" | "warning" | "error" | "plain"} severity
 * @param {Child[]} children
 */
export function createCallout(severity, ...children) {
  return h("div", { class: `callout ${severity}` }, children);
}

/**
 * Renders a daemon message, with text in backticks as code elements.
 * @param {string} text
 */
export function formatMessage(text) {
  return text.split(/`([^`]+)`/).map((part, index) => index % 2 ? h("code", {}, part) : part);
}

/**
 * @param {Child} title
 * @param {Child[]} children
 */
export function createCard(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), children);
}

/**
 * @param {string} label
 * @param {Child} control
 */
export function createLabelledField(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/**
 * @param {Record<string, Attribute>} attributes
 * @param {[value: string, label: string][]} choices
 */
export function createSelect(attributes, choices) {
  const options = choices.map(([value, label]) => new Option(label, value));
  return h("select", attributes, options);
}

/**
 * Creates a definition list, omitting entries with no value.
 * @param {string} className
 * @param {[string, Child][]} entries
 */
export function createDefinitionList(className, entries) {
  const items = entries.map(([term, value]) =>
    value && h("div", {}, h("dt", {}, term), h("dd", {}, value))
  );
  return h("dl", { class: className }, items);
}

/**
 * Creates a table that scrolls horizontally on a narrow screen, also by keyboard.
 * @param {string} label
 * @param {string[]} headers
 * @param {Child[][]} rows
 */
export function createTable(label, headers, rows) {
  const head = h("tr", {}, headers.map((header) => h("th", { scope: "col" }, header)));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h("div", { class: "scroll-container", tabindex: 0, role: "region", "aria-label": label }, [
    h("table", {}, h("thead", {}, head), h("tbody", {}, body)),
  ]);
}
