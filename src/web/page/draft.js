// Converts between the editor's fields and a spec. JSON that the user types is passed through
// unchanged, so only the daemon's strict parser validates it, and no digit or duplicate key is
// lost.
import { ApiError } from "./api.js";
import { formatJsonObject, formatJsonValue, formatSpec, getModelText } from "./spec.js";

const DRAFT_STORAGE_KEY = "estimand.draft";

/**
 * The fields of the form that each method uses.
 * @type {Record<string, string[]>}
 */
export const METHOD_FIELDS = {
  rqmc: ["points", "replicates", "design", "randomization", "tent"],
  antithetic: ["budget"],
  iid: ["budget"],
  auto: ["target", "target_kind", "budget"],
  multilevel: ["levels", "costs", "target", "target_kind", "budget"],
  pilot: ["budget"],
};

/** Default values that a protocol states explicitly, and that the editor omits. */
const DEFAULTS = new Set([
  'keep "units"',
  'evaluator "local"',
  "sensitivity false",
  'on_failure {"retries": 0, "value": null}',
]);

/**
 * @param {[string, unknown]} member
 */
function isDefault([key, value]) {
  if (key === "mirror") return Object.values(Object(value)).every((kind) => kind === "reflect");
  return DEFAULTS.has(`${key} ${formatJsonValue(value)}`);
}

/**
 * @param {Spec} spec
 * @returns {Draft}
 */
export function specToDraft(spec) {
  const { target = {}, params = {}, ...rest } = spec;
  const kind = "absolute" in target ? "absolute" : "relative";
  const joinItems = (/** @type {string[] | undefined} */ items) => [items ?? []].flat().join(", ");
  /** @type {Draft["fields"]} */
  const fields = {
    model: getModelText(spec),
    method: spec.method,
    name: spec.name ?? "",
    tags: joinItems(spec.tags),
    outputs: joinItems(spec.outputs),
    levels: joinItems(spec.levels),
    costs: joinItems(spec.costs?.map(String)),
    seed: String(spec.seed ?? ""),
    confidence: String(spec.confidence ?? ""),
    budget: String(spec.budget ?? 1_000_000),
    points: String(spec.points ?? 4096),
    replicates: String(spec.replicates ?? 16),
    design: spec.design ?? "sobol",
    randomization: spec.randomization ?? "",
    tent: spec.tent ? "on" : "",
    target: String(target[kind] ?? 0.001),
    target_kind: kind,
  };
  const more = Object.entries(rest).filter((member) => !(member[0] in fields || isDefault(member)));
  // Values that a dedicated field cannot represent go in the JSON field.
  if (Object.keys(target).length > 1) more.push(["target", target]), fields.target = "";
  if (spec.tags?.some((tag) => tag.includes(","))) more.push(["tags", spec.tags]), fields.tags = "";
  fields.more = more.length ? formatSpec(Object.fromEntries(more)) : "";
  return {
    fields,
    params: Object.entries(params).map(([key, value]) => [key, formatJsonValue(value)]),
  };
}

/**
 * Converts a number or array to JSON. Other text becomes a string, which the daemon rejects.
 * @param {string} input
 */
function numberToJson(input) {
  const text = input.trim().replaceAll("−", "-");
  try {
    JSON.parse(text);
    return text;
  } catch {
    const decimal = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) && isFinite(Number(text));
    return JSON.stringify(decimal ? Number(text) : text);
  }
}

/**
 * A count may also be typed as 1,024 or 2^10.
 * @param {string} input
 */
function countToJson(input) {
  const text = input.trim();
  const power = /^(\d{1,2})(?:\^|\*\*)(\d{1,2})$/.exec(text);
  if (power) return String(BigInt(power[1]) ** BigInt(power[2]));
  return /^[1-9]\d{0,2}([,_ ]\d{3})+$/.test(text) ? text.replace(/\D/g, "") : numberToJson(text);
}

/**
 * Commas inside brackets, as in A[0, 1], do not separate items.
 * @param {string} input
 */
function listToJson(input) {
  return formatJsonValue(input.split(/,(?![^[]*\])/).map((item) => item.trim()).filter(Boolean));
}

/**
 * Returns the members of a JSON object, whose braces are optional.
 * @param {string} input
 */
function getObjectMembers(input) {
  const members = input.trim().replace(/^\{(.*)\}$/s, "$1").trim();
  try {
    JSON.parse(`{${members}}`);
  } catch (error) {
    const detail = `This is not a JSON object. ${/** @type {Error} */ (error).message}.`;
    throw new ApiError({ code: "invalid_json", field: "more", detail });
  }
  return members;
}

/**
 * Returns the spec as JSON. Throws an ApiError if the JSON field is not an object.
 * @param {Draft} draft
 */
export function draftToJson({ fields, params }) {
  const quote = (/** @type {string} */ text) => JSON.stringify(text.trim());
  /** @type {Record<string, (input: string) => string>} */
  const writers = {
    name: quote,
    tags: listToJson,
    outputs: listToJson,
    method: quote,
    levels: listToJson,
    costs: (input) => `[${input.split(",").map(numberToJson).join(", ")}]`,
    budget: countToJson,
    points: countToJson,
    replicates: countToJson,
    design: quote,
    randomization: quote,
    tent: () => "true",
    target: (input) => `{"${fields.target_kind}": ${numberToJson(input)}}`,
    seed: quote,
    confidence: numberToJson,
  };
  const isUnused = (/** @type {string} */ key) =>
    Object.values(METHOD_FIELDS).flat().includes(key) &&
    !METHOD_FIELDS[fields.method].includes(key);

  /** @type {[string, string][]} */
  const members = [["model", JSON.stringify(fields.model)]];
  /** @type {[string, string][]} */
  const values = params.map(([name, value]) => [name.trim(), numberToJson(value)]);
  if (values.length) members.push(["params", formatJsonObject(values, "  ")]);
  for (const [key, write] of Object.entries(writers)) {
    if (fields[key].trim() && !isUnused(key)) members.push([key, write(fields[key])]);
  }
  const text = formatJsonObject(members), more = getObjectMembers(fields.more);
  return more ? `${text.slice(0, -"\n}".length)},\n  ${more}\n}` : text;
}

/** @returns {Draft | null} */
export function loadDraft() {
  return JSON.parse(sessionStorage.getItem(DRAFT_STORAGE_KEY) ?? "null");
}

/** @param {Draft} draft */
export function saveDraft(draft) {
  try {
    sessionStorage.setItem(DRAFT_STORAGE_KEY, JSON.stringify(draft));
  } catch {
    clearDraft(); // The quota is exceeded, and an older draft would be stale.
  }
}

export function clearDraft() {
  sessionStorage.removeItem(DRAFT_STORAGE_KEY);
}
