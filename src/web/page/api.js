// Requests to the daemon's API, and storage of the bearer token. Paths are relative, so that the
// page also works under a proxy's path prefix.
import { showError } from "./dom.js";

const TOKEN_STORAGE_KEY = "estimand.token";

/** An error response of the daemon, with its problem document. */
export class ApiError extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.detail);
    this.problem = problem;
  }
}

export function getStoredToken() {
  return sessionStorage.getItem(TOKEN_STORAGE_KEY) ?? localStorage.getItem(TOKEN_STORAGE_KEY);
}

/**
 * @param {string} token
 * @param {boolean} isPersistent whether the token is kept after this tab closes
 */
export function storeToken(token, isPersistent) {
  (isPersistent ? localStorage : sessionStorage).setItem(TOKEN_STORAGE_KEY, token);
}

export function clearToken() {
  sessionStorage.removeItem(TOKEN_STORAGE_KEY);
  localStorage.removeItem(TOKEN_STORAGE_KEY);
  dispatchEvent(new Event("signedout"));
}

/** @typedef {{method?: string, body?: BodyInit, signal?: AbortSignal, token?: string}} Options */

/**
 * Returns the response, or throws if its status is not 2xx.
 * @param {string} path
 * @param {Options} options
 */
export async function sendRequest(path, { token, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token ?? getStoredToken()}` };
  const reply = await fetch(path, { ...options, headers, cache: "no-store" }).catch((error) => {
    throw options.signal?.aborted ? error : new Error("The daemon cannot be reached.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && !token) clearToken();
  const problem = await reply.json().catch(() => null);
  throw problem?.detail ? new ApiError(problem) : new Error(`The reply was HTTP ${reply.status}.`);
}

/**
 * @template Reply
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Reply>}
 */
export async function requestJson(path, options) {
  return (await sendRequest(path, options)).json();
}

/** @param {string} id */
export function getJobPath(id) {
  return `v1/jobs/${encodeURIComponent(id)}`;
}

/**
 * Calls `refresh` repeatedly until it returns null or `signal` is aborted. Failed calls are retried,
 * so polling survives a daemon restart. No calls are made while the tab is hidden.
 * @param {AbortSignal} signal
 * @param {number | null} delay before the first call, in milliseconds
 * @param {() => Promise<number | null>} refresh returns the next delay
 */
export async function pollUntilDone(signal, delay, refresh) {
  let isFailing = false;
  while (delay !== null) {
    await new Promise((resolve) => setTimeout(resolve, delay ?? 0));
    if (signal.aborted) return;
    if (document.hidden) continue;
    try {
      delay = await refresh();
      if (isFailing) showError(null);
      isFailing = false;
    } catch (error) {
      showError(error);
      isFailing = true;
      delay = 2000;
    }
  }
}
