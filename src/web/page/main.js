// The router: selects the view from the URL fragment, so that every view has a link.
import { clearToken, getStoredToken, requestJson } from "./api.js";
import { renderDatasetList } from "./dataset-list.js";
import { createButton, getRegion, h, setChildren, showError } from "./dom.js";
import { clearDraft } from "./draft.js";
import { renderEditor } from "./editor.js";
import { renderJobList } from "./job-list.js";
import { renderJobPage } from "./job-page.js";
import { renderSignIn } from "./sign-in.js";
import { renderSweepForm, renderSweepList } from "./sweep-list.js";
import { renderSweepPage } from "./sweep-page.js";

/** @type {User | null} */
let user = null;
let viewController = new AbortController();

/**
 * @param {string} path
 * @param {RouteContext} context
 * @returns {Promise<View>}
 */
function renderRoute(path, context) {
  if (path === "/new") return renderEditor(context);
  if (path === "/jobs") return renderJobList(context);
  if (path === "/datasets") return renderDatasetList(context);
  if (path === "/sweeps") return renderSweepList(context);
  if (path === "/sweeps/new") return renderSweepForm(context);
  const sweepId = /^\/sweeps\/(\w+)$/.exec(path)?.[1];
  if (sweepId) return renderSweepPage(sweepId, context);
  const id = /^\/jobs\/([\w-]+)$/.exec(path)?.[1];
  return id ? renderJobPage(id, context) : Promise.reject(new Error("There is no such page."));
}

/**
 * @param {unknown} error
 * @returns {View}
 */
function renderFailure(error) {
  const content = h("div", { class: "empty" }, [
    h("h1", {}, "This cannot be shown"),
    h("p", {}, error instanceof Error ? error.message : ""),
    h("div", { class: "actions" }, [
      createButton("Try again", showCurrentRoute),
      h("a", { class: "button", href: "#/jobs" }, "All jobs"),
    ]),
  ]);
  return { title: "Error", content };
}

function signOut() {
  clearDraft();
  clearToken();
}

/** @param {string} path */
function showNavigation(path) {
  const createLink = (/** @type {string} */ to, /** @type {string} */ label) =>
    h("a", { href: `#${to}`, "aria-current": path.startsWith(to) && "page" }, label);
  setChildren(
    getRegion("navigation"),
    user && [
      createLink("/new", "New job"),
      createLink("/jobs", "Jobs"),
      createLink("/sweeps", "Sweeps"),
      createLink("/datasets", "Datasets"),
      h("span", { class: "user", title: `Role: ${user.role}` }, user.name),
      createButton("Sign out", signOut, "borderless"),
    ],
  );
}

async function showCurrentRoute() {
  viewController.abort();
  viewController = new AbortController();
  const { signal } = viewController;
  const [, fragmentPath = "", search] = /^#([^?]*)\??(.*)/.exec(location.hash) ?? [];
  let path = fragmentPath, view;
  try {
    user ??= getStoredToken() ? await requestJson("v1/whoami", { signal }) : null;
    if (path.length < 2) path = user?.role === "reader" ? "/jobs" : "/new";
    const query = new URLSearchParams(search);
    view = user ? await renderRoute(path, { query, user, signal }) : renderSignIn(showCurrentRoute);
  } catch (error) {
    view = renderFailure(error);
  }
  if (signal.aborted) return;

  showError(null);
  showNavigation(path);
  document.title = `${view.title} · Estimand`;
  setChildren(getRegion("view"), view.content);
  // Move the focus to the new view, because the link that had it has been removed.
  (view.focus ?? getRegion("view")).focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", showCurrentRoute);
addEventListener("signedout", () => {
  user = null;
  showCurrentRoute();
});
showCurrentRoute();
