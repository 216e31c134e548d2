// Types of the API documents, limited to the members that the page reads, and types that its
// modules share.

declare const Chart: typeof import("chart.js").Chart;

type Interval = [number, number];
type JobState = "queued" | "running" | "done" | "failed" | "cancelled";
type UnitKind = "sample" | "pair" | "net";

interface Spec {
  model: string | string[];
  method: string;
  name?: string;
  tags?: string[];
  params?: Record<string, unknown>;
  outputs?: string[];
  seed?: string | number;
  confidence?: number;
  levels?: string[];
  costs?: number[];
  budget?: number;
  points?: number;
  replicates?: number;
  design?: string;
  randomization?: string;
  tent?: boolean;
  transform?: { steps: { kind: string }[] };
  target?: { absolute?: number; relative?: number; outputs?: string[] };
  [field: string]: unknown;
}

interface Protocol extends Spec {
  model: string;
  confidence: number;
  controls?: { output: string }[];
  frozen: { dimension: number; chosen_by?: string; pilot_evaluations?: number };
}

interface Problem {
  code: string;
  detail: string;
  status?: number;
  field?: string;
  line?: number;
  column?: number;
  suggestions?: (number | string)[];
  unit?: number;
  inputs?: Record<string, unknown>;
}

interface Validation {
  dimension: number;
  evaluations: number;
  outputs: string[];
  cost: { core_seconds: number | null };
}

interface IntervalEstimate {
  estimate: number | null;
  interval: Interval | null;
}

interface Sensitivity {
  input: string;
  first: number | null;
  total: number | null;
  first_interval: Interval | null;
  total_interval: Interval | null;
}

interface Histogram {
  low: number;
  high: number;
  counts: number[];
  below: number;
  above: number;
}

interface Output extends IntervalEstimate {
  name: string;
  mcse: number | null;
  df: number;
  exact: boolean;
  sd: number | null;
  variance_ratio: number | null;
  correlation: number | null;
  bias?: number | null;
  quantiles?: (IntervalEstimate & { p: number })[];
  sensitivity?: Sensitivity[];
  second_order?: (IntervalEstimate & { inputs: [string, string] })[];
  expected_shortfall?: (IntervalEstimate & { p: number })[];
  gradient?: (IntervalEstimate & { param: string; mcse: number | null })[];
  histogram?: Histogram;
}

interface Candidate {
  label: string;
  spec: Spec;
  variance_ratio: number | null;
  variance_ratio_interval: Interval | null;
  convergence: number | null;
  ladder: { evaluations: number; mcse: number | null }[];
}

interface Pilot {
  output: string;
  candidates: Candidate[];
  recommended: Spec;
  reason: string;
}

interface Diagnostic {
  code: string;
  output: string | null;
  message: string;
}

interface Level {
  name: string;
  coefficient: number;
  evaluations: number;
  cost_share: number;
  variance_share: number | null;
}

interface Estimates {
  pilot?: undefined;
  levels?: Level[];
  cost?: number;
  level_difference?: { estimate: number | null; mcse: number | null };
  unit: UnitKind;
  units: number;
  outputs: Output[];
}

type Result =
  & { evaluations: number; digest: string; diagnostics: Diagnostic[] }
  & { search?: { status: string; missed_probability: number | null } }
  & (Estimates | { pilot: Pilot; outputs?: undefined });

interface Comparison {
  paired: boolean;
  confidence: number;
  outputs: (IntervalEstimate & { name: string; mcse: number | null; note?: string })[];
}

interface Job {
  id: string;
  name: string | null;
  tags: string[];
  owner: string | null;
  sweep: string | null;
  state: JobState;
  created_at: string;
  started_at: string | null;
  ended_at: string | null;
  progress: { evaluations_done: number; evaluations: number };
  device: string;
  reused_values: number;
  waiting: string | null;
  units_deleted: boolean;
  /** If true, the `model` and `params` of every spec in this document are null. */
  purged: boolean;
  protocol: Protocol;
  protocol_hash: string;
  request_protocol: Protocol | null;
  problem_hash: string;
  runs_of_problem: number;
  shares_stream_with: string[];
  replay: { of: string; identical: boolean | null; note: string | null } | null;
  result: Result | null;
  timings: { candidates: { label: string; time_ratio: number | null }[] } | null;
  error: Problem | null;
}

interface Dataset {
  id: string;
  row_count: number;
  columns: string[];
  unusable_columns: { name: string; row: number; cell: string }[];
  owners: string[];
}

interface Sweep {
  id: string;
  name: string | null;
  owner: string;
  state: JobState;
  created_at: string;
  progress: Record<"points" | "points_done" | "points_failed" | "points_cancelled", number>;
  waiting: string | null;
  swept_params: string[];
  seed: string;
  units_deleted: boolean;
}

interface SweepRow {
  point: number;
  params: Record<string, unknown> | null;
  job: string | null;
  state: JobState;
  outputs: Output[] | null;
  diagnostics: Diagnostic[];
  error: Problem | null;
}

interface JobPage {
  jobs: Job[];
  next: string | null;
}

interface Unit {
  index: number;
  value: number[];
  members?: [number[], number[]];
}

interface User {
  name: string;
  role: "reader" | "user" | "admin";
}

/** The arguments of a view. `signal` is aborted when the user navigates away. */
interface RouteContext {
  query: URLSearchParams;
  user: User;
  signal: AbortSignal;
}

interface View {
  title: string;
  content: HTMLElement;
  focus?: HTMLElement;
}

/** Element content. A string is always a text node; false, null and undefined are skipped. */
type Child = Node | string | false | null | undefined | Child[];

/** The unparsed text of the editor's fields. */
interface Draft {
  fields: Record<string, string>;
  params: [string, string][];
}
