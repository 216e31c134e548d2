// Renders a model's source with syntax highlighting, line numbers and an error marker.
import { h, setChildren } from "./dom.js";

/** Every character belongs to one token. Each group's name is its CSS class. */
const TOKEN = new RegExp(
  [
    /(?<comment>#.*)/,
    /(?<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)/,
    /(?<keyword>(?:def|return|for|in|if|else|break|continue|and|or|not)(?![\p{L}\p{N}_])|~)/u,
    /(?<call>[\p{L}_][\p{L}\p{N}_]*(?=\())/u,
    /[\p{L}_][\p{L}\p{N}_]*|\s+|./u,
  ].map((part) => part.source).join("|"),
  "gsu",
);

/** Above this length, highlighting on every keystroke causes noticeable latency. */
const MAX_HIGHLIGHTED_LENGTH = 20_000;

/** @typedef {{line?: number, column?: number}} SourceLocation 1-based, in code points */

/**
 * Returns the token at `column` and its offset in `line`; an empty token past the end.
 * @param {string} line
 * @param {number} column
 */
function findToken(line, column) {
  const offset = [...line].slice(0, column - 1).join("").length;
  for (const { 0: text, index = 0 } of line.matchAll(TOKEN)) {
    if (offset < index + text.length) return { index, text };
  }
  return { index: line.length, text: "" };
}

/**
 * @param {string} line
 * @param {number | undefined} column of the token to mark
 */
function highlightLine(line, column) {
  const markedIndex = column ? findToken(line, column).index : -1;
  const tokens = [...line.matchAll(TOKEN)].map(({ 0: text, index, groups = {} }) => {
    const kind = Object.keys(groups).find((name) => groups[name]);
    if (index === markedIndex) return h("mark", { class: kind }, text);
    return kind ? h("span", { class: kind }, text) : text;
  });
  return [tokens, markedIndex === line.length && h("mark", { class: "end" })];
}

/**
 * @param {string} source
 * @param {SourceLocation} position
 */
function renderLines(source, position) {
  return source.split("\n").map((line, index) => {
    const hasError = index + 1 === position.line;
    const isUnhighlighted = !hasError && source.length > MAX_HIGHLIGHTED_LENGTH;
    const content = isUnhighlighted
      ? line
      : highlightLine(line, hasError ? position.column : undefined);
    return h("div", { class: hasError ? "line has-error" : "line" }, content);
  });
}

/**
 * @param {string} source
 * @param {SourceLocation} position
 */
export function createCodeListing(source, position) {
  return h("div", { class: "code" }, h("div", { class: "lines" }, renderLines(source, position)));
}

/**
 * Overlays a transparent `textarea` on a highlighted copy of its text, so that undo, selection and
 * screen readers work natively.
 * @param {HTMLTextAreaElement} textarea
 */
export function createCodeEditor(textarea) {
  const highlighted = h("div", { class: "lines", "aria-hidden": "true" });
  const markError = (/** @type {SourceLocation} */ position) =>
    setChildren(highlighted, renderLines(textarea.value, position));
  textarea.addEventListener("input", () => markError({}));

  /**
   * Selects the token at a source location.
   * @param {SourceLocation} position
   */
  function selectToken({ line = 1, column = 1 }) {
    const sourceLines = textarea.value.split("\n");
    const token = findToken(sourceLines[line - 1] ?? "", column);
    const start = sourceLines.slice(0, line - 1).reduce(
      (sum, text) => sum + text.length + 1,
      token.index,
    );
    textarea.focus();
    textarea.setSelectionRange(start, start + token.text.length);
  }

  return {
    element: h("div", { class: "code editable" }, highlighted, textarea),
    markError,
    selectToken,
  };
}
