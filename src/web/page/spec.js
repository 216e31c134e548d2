// Extracts a spec from a job, describes it, and formats it as JSON or as a curl command.
import { formatCount, formatSignificant } from "./format.js";

/** @type {Record<string, string>} */
export const DESIGNS = {
  sobol: "Sobol'",
  lattice: "Lattice",
  faure: "Faure",
  halton: "Halton",
  latin_hypercube: "Latin hypercube",
  custom: "Custom",
};

/** @param {Spec} spec */
export function getModelText(spec) {
  return [spec.model].flat().join("\n");
}

/**
 * Returns the spec that repeats `job`, as it was before any pilot tuned it.
 * @param {Job} job
 * @returns {Spec}
 */
export function getJobSpec(job) {
  const { frozen: _, ...fields } = job.request_protocol ?? job.protocol;
  return { ...job.name && { name: job.name }, ...job.tags.length && { tags: job.tags }, ...fields };
}

/** @param {Spec} spec */
export function describeMethod({ method, budget = 0, points = 0, replicates = 0, design = "" }) {
  const net =
    { lattice: "lattice", latin_hypercube: "Latin hypercube", halton: "Halton set" }[design] ??
      `${DESIGNS[design]} net`;
  if (method === "rqmc") return `${formatCount(replicates, net)} of ${formatCount(points)}`;
  if (method === "antithetic") return formatCount(budget / 2, "antithetic pair");
  if (method === "iid") return formatCount(budget, "plain sample");
  if (method === "multilevel") return `Multilevel, up to ${formatCount(budget)}`;
  return method === "pilot"
    ? `Pilot of ${formatCount(budget)}`
    : `Auto, up to ${formatCount(budget)}`;
}

/**
 * Says in one line what a pilot chose, and what that gained on the output that gains least.
 * @param {Job} job
 */
export function describeChoice({ protocol, result }) {
  const steps = protocol.transform?.steps.map((step) => step.kind).join(" + ") ?? "no transform";
  const pilot = formatCount(protocol.frozen.pilot_evaluations ?? 0, "pilot evaluation");
  const gain = 1 / Math.max(0, ...(result?.outputs ?? []).map((item) => item.variance_ratio ?? 0));
  const suffix = gain >= 2 && Number.isFinite(gain)
    ? `: ${formatSignificant(gain, 2)} times less variance than plain sampling`
    : "";
  return `Chose ${steps} in ${pilot}${suffix}.`;
}

/**
 * Formats a JSON object with one member per line.
 * @param {[key: string, json: string][]} members
 */
export function formatJsonObject(members, indent = "") {
  const lines = members.map(([key, json]) => `\n${indent}  ${JSON.stringify(key)}: ${json}`);
  return lines.length ? `{${lines.join(",")}\n${indent}}` : "{}";
}

/**
 * Formats JSON on one line, preserving negative zero.
 * @param {unknown} value
 * @returns {string}
 */
export function formatJsonValue(value) {
  if (Array.isArray(value)) return `[${value.map(formatJsonValue).join(", ")}]`;
  if (typeof value !== "object" || !value) {
    return Object.is(value, -0) ? "-0" : JSON.stringify(value);
  }
  const members = Object.entries(value).map(([key, x]) =>
    `${JSON.stringify(key)}: ${formatJsonValue(x)}`
  );
  return `{${members.join(", ")}}`;
}

/** @param {Record<string, unknown>} spec */
export function formatSpec(spec) {
  return formatJsonObject(
    Object.entries(spec).map(([key, value]) => [key, formatJsonValue(value)]),
  );
}

/**
 * The command reads the token from the environment, so it is safe to share.
 * @param {string} path
 */
export function formatCurlCommand(path) {
  const url = new URL(path, document.baseURI).href.replaceAll("'", "%27");
  return `curl -H "Authorization: Bearer $ESTIMAND_TOKEN" '${url}'`;
}

/**
 * The shell expands nothing in a quoted here-document, and no line of JSON can end it.
 * @param {string} json
 */
export function formatCurlPost(json) {
  return `${formatCurlCommand("v1/jobs?wait=30")} --data-binary @- <<'END'\n${json}\nEND\n`;
}
