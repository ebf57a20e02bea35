// `make docs` writes this file from the declarations in src/assay/cli/. Do not edit it.

export type Cause = "bad-input" | "invalid-model" | "unsupported" | "unavailable";

/** Why there is no report. */
export interface Failure {
  /** The first two give the exit status 2, and the others 3 */
  cause: Cause;
  /** What went wrong */
  message: string;
  /** A way out, or empty */
  help: string;
}

/** What any command prints if it cannot produce its report. */
export interface ErrorReport {
  /** No other report has this key */
  error: Failure;
}

/** A tensor, without its values. */
export interface TensorType {
  /** The tensor's name */
  name: string;
  /** The element type, or the description of a sequence */
  dtype: string;
  /** Null for a sequence */
  shape: number[] | null;
}

/** An engine. All but its name is empty if it is missing. */
export interface Engine {
  /** As in `--engine` */
  name: string;
  /** The version of its library */
  version: string;
  /** What it computes on */
  device: string;
  /** The precision that it is held to */
  precision: string;
  /** Where it was found */
  library: string;
  /** What its results depend on, such as a compiler's pipeline */
  settings: string;
  /** The machine, if it is another */
  host: string;
}

export type Verdict = "ok" | "incomplete" | "wrong";

export type Severity = "note" | "warning" | "error";

/** Where a node comes from in the PyTorch program. What the model does not say is empty. */
export interface Source {
  /** The node */
  node: string;
  /** The module that made it */
  module: string;
  /** The innermost source file outside PyTorch */
  file: string;
  /** The line in that file */
  line: number;
}

/** A hypothesis that fits a wrong result. */
export interface Explanation {
  /** Its name, such as `gain` */
  kind: string;
  /** It in words, with the values */
  text: string;
}

/** What a fault does to one of the model's outputs. */
export interface Effect {
  /** The output */
  output: string;
  /** Its largest change */
  change: number | null;
  /** How much rounding explains there */
  rounding: number | null;
  /** The same in words */
  text: string;
}

/** Where the wrong values of a tensor lie. An axis is cut into at most 64 bins. A bin is a digit: 0 if all is right there, and up to 9 for the highest share of wrong values. */
export interface ErrorMap {
  /** The tensor's shape */
  shape: number[];
  /** The bins of each axis */
  axes: string[];
  /** The rows of bins over the last two axes */
  plane: string[];
}

/** One thing that a command has to tell. */
export interface Finding {
  /** The name of its rule */
  rule: string;
  /** Only an error makes the exit status 1 */
  severity: Severity;
  /** The nodes that it is about */
  nodes: string[];
  /** What was found */
  message: string;
  /** The evidence, a line each */
  details: string[];
  /** A way out, or empty */
  help: string;
  /** The tensor that it is about */
  tensor?: string;
  /** Where the nodes are in the PyTorch program */
  sources?: Source[];
  /** Each hypothesis that fits */
  explanations?: Explanation[];
  /** What the fault does to the outputs */
  effects?: Effect[];
  /** Where the wrong values lie */
  map?: ErrorMap;
  /** The engine's optimisers at fault */
  optimizers?: string[];
  /** An `--engine` value that avoids the fault */
  workaround?: string;
  /** A folder with a model that shows it */
  reproducer?: string;
  /** A phrase on what that folder holds */
  reproducer_content?: string;
  /** True if the file of accepted findings has made it a note */
  accepted?: boolean;
}

/** A node or an output that was not judged. */
export interface Unjudged {
  /** Its name */
  name: string;
  /** Why not */
  reason: string;
}

/** How far a node's result is from the reference's. */
export interface Score {
  /** Its name */
  node: string;
  /** Its worst value's error, in standard deviations */
  score: number | null;
}

export type Deployed = "same-as-tapped" | "within-rounding" | "right-in-parts" | "not-judged" | "wrong";

/** One engine's results. */
export interface Run {
  /** What was judged */
  engine: Engine;
  /** The engine, as it was given */
  spec: string;
  /** Whether it computes the model correctly */
  verdict: Verdict;
  /** The report's last line */
  summary: string;
  /** Whether all that was left unjudged is in the file of accepted findings */
  excused: boolean;
  /** Those on this engine */
  findings: Finding[];
  /** How many were judged on every sample, right or wrong */
  nodes_judged: number;
  /** The nodes that could not be judged */
  unjudged_nodes: Unjudged[];
  /** The nodes that are trusted, that no input can make run, or that the reference computed in the engine's place */
  exempt_nodes: Unjudged[];
  /** The nodes that were judged on values of assay's own, since a sample left them idle */
  exercised_nodes: string[];
  /** The windows in which fusions were judged, over all samples */
  groups_judged: number;
  /** The windows in which they could not be */
  groups_unjudged: number;
  /** The right node with the highest score; null if all were exact */
  closest: Score | null;
  /** The score past which a value is wrong */
  bar: number;
  /** Each node whose result was seen */
  scores: Score[];
  /** What was found of the untouched model's outputs */
  deployed: Deployed;
  /** The outputs that could not be judged */
  unjudged_outputs: Unjudged[];
  /** How long it took */
  seconds: number;
  /** The file, if there are several */
  model?: string;
}

export interface VerifyReport {
  /** The file */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** The number of nodes, with those in subgraphs, and with functions inlined */
  nodes: number;
  /** Each sample's name */
  samples: string[];
  /** The tensors of the first sample */
  inputs: TensorType[];
  /** One for each `--engine` */
  runs: Run[];
  /** Findings that concern no one engine */
  notes: Finding[];
}

/** One of several models. It has either an `error` or the other keys. */
export interface ModelSummary {
  /** The file */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest?: string | null;
  /** The number of nodes, with those in subgraphs, and with functions inlined */
  nodes?: number;
  /** Each sample's name */
  samples?: string[];
  /** The tensors of the first sample */
  inputs?: TensorType[];
  /** Why it could not be judged */
  error?: Failure;
}

/** The report on several models. */
export interface ManyReport {
  /** The worst of them all */
  verdict: Verdict;
  /** One for each model */
  models: ModelSummary[];
  /** One for each model and engine */
  runs: Run[];
}

/** A tensor whose sizes may depend on those of the inputs. */
export interface SymbolicType {
  /** The tensor's name */
  name: string;
  /** The element type, or the description of a sequence */
  dtype: string;
  /** Each size is a number, an expression such as `2*seq`, or null if it is not known */
  shape: (number | string | null)[] | null;
}

/** All the nodes of one operator. */
export interface Tally {
  /** The operator */
  op: string;
  /** How many there are */
  nodes: number;
  /** The parameters that they read */
  parameters: number;
  /** Their cost */
  flops: number;
}

/** A tensor that is held at the peak. */
export interface Alive extends SymbolicType {
  /** Its size */
  bytes: number;
}

/** The most memory that activations take at once. */
export interface Peak {
  /** How much */
  bytes: number;
  /** The node that runs then */
  node: string;
  /** The largest first */
  alive: Alive[];
  /** How many tensors of unknown size are left out */
  unsized: number;
}

/** A node of `--node`. */
export interface NodeView {
  /** Its name */
  name: string;
  /** Its operator */
  op: string;
  /** What it reads */
  inputs: SymbolicType[];
  /** What it makes */
  outputs: SymbolicType[];
  /** As text */
  attributes: Record<string, string>;
  /** What the file says about it */
  metadata: Record<string, string>;
  /** The PyTorch module that made it */
  module: string;
  /** Its source file */
  file: string;
  /** The line in that file */
  line: number;
  /** Its cost, as a number or an expression */
  flops: number | string | null;
}

/** A tensor of `--tensor`. */
export interface TensorView extends SymbolicType {
  /** `input`, `weight`, `constant` or `activation` */
  role: string;
  /** The node that makes it */
  producer: string;
  /** The nodes that read it */
  readers: string[];
  /** The inputs that an activation's values come from */
  sample: string;
  /** As text */
  first_values: string[];
  /** Counts in equal steps from `min` to `max` */
  histogram: number[];
  /** The least finite value */
  min?: number;
  /** The greatest finite value */
  max?: number;
  /** Of the finite values */
  mean?: number | null;
  /** Their standard deviation */
  std?: number | null;
  /** How many values are zero */
  zeros?: number;
  /** How many are NaN */
  nans?: number;
  /** How many are infinite */
  infinities?: number;
}

export interface InspectReport {
  /** The file */
  model: string;
  /** The version of the file's format */
  ir_version: number;
  /** By domain; ONNX's own is `""` */
  opsets: Record<string, number>;
  /** The program that wrote it */
  producer: string;
  /** What the file says about the model */
  metadata: Record<string, string>;
  /** The model's inputs */
  inputs: SymbolicType[];
  /** The model's outputs */
  outputs: SymbolicType[];
  /** With its functions inlined, and with those of subgraphs */
  nodes: number;
  /** How many it defines */
  functions: number;
  /** The most costly first */
  operators: Tally[];
  /** How many it has */
  parameters: number;
  /** The same for each element type */
  parameters_by_type: Record<string, number>;
  /** Their size */
  weight_bytes: number;
  /** How many the nodes make */
  tensors: number;
  /** Those whose shapes are not fully known */
  unknown_shapes: string[];
  /** The inputs that `flops` and `peak` hold for */
  sized_inputs: SymbolicType[];
  /** With a multiply-add as two */
  flops: number;
  /** The same in terms of the dynamic axes */
  symbolic_flops: number | string | null;
  /** The nodes of unknown cost */
  uncounted: string[];
  /** The memory of the activations */
  peak: Peak;
  /** The lines of `--ir` */
  ir: string[];
  /** One for each `--node` */
  shown_nodes: NodeView[];
  /** One for each `--tensor` */
  shown_tensors: TensorView[];
  /** The part that was cut out, if any. The whole report is then about it */
  written: string;
  /** What was noticed on the way */
  findings: Finding[];
}

/** An engine that the model was checked for. */
export interface Target {
  /** As in `--target` */
  name: string;
  /** As asked for, or as installed, or else the newest that a table has */
  version: string;
  /** Whether the installed engine answered, and no table */
  asked: boolean;
  /** What the answers rest on */
  source: string;
  /** Null for no limit */
  oldest_opset: number | null;
  /** Null for no limit */
  newest_opset: number | null;
  /** The newest that it reads; null for no limit */
  ir_version: number | null;
}

export interface LintReport {
  /** The file */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** How many it has */
  nodes: number;
  /** The opset of ONNX's own operators */
  opset: number;
  /** `incomplete` if a target could not be had */
  verdict: Verdict;
  /** One for each `--target` */
  targets: Target[];
  /** The worst first */
  findings: Finding[];
  /** The findings that `--fix` has repaired */
  fixed: Finding[];
  /** The rules among the findings that have a repair */
  fixable: string[];
  /** The repaired model, or empty */
  written: string;
}

/** A kind of finding. */
export interface Rule {
  /** As in a finding's `rule` */
  name: string;
  /** In words, since it may depend on the case */
  severity: string;
  /** What it finds */
  summary: string;
  /** More on that, or empty */
  explanation: string;
  /** Whether `lint --fix` repairs it */
  fixable: boolean;
}

/** What `--rules` and `--explain` print. */
export interface RulesReport {
  /** The rules of `lint`, or the one that is explained */
  rules: Rule[];
}

/** It is printed when the page is served, or its file is written. */
export interface ViewReport {
  /** Where it is served, or empty */
  url: string;
  /** The file of `-o`, or empty */
  written: string;
}

/** One of the two models. */
export interface ComparedModel {
  /** The file */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** How many it has */
  nodes: number;
}

export type Sameness = "same" | "incomplete" | "different";

export type ChangeKind = "interface" | "opset" | "removed" | "added" | "changed" | "renamed" | "rewired";

/** A difference in structure, from A to B. */
export interface Change {
  /** What has changed */
  kind: ChangeKind;
  /** The node's operator */
  op: string;
  /** The node in A, or empty */
  a: string;
  /** The node in B, or empty */
  b: string;
  /** The change in words, where the rest does not tell it */
  text: string;
}

export interface DiffReport {
  /** The first model */
  a: ComparedModel;
  /** The second */
  b: ComparedModel;
  /** Those that ran: none after the first with a difference that is not accepted */
  samples: string[];
  /** Whether they compute the same */
  verdict: Sameness;
  /** Whether the graphs differ only in names */
  identical: boolean;
  /** With nodes named as in A */
  findings: Finding[];
  /** What differs in structure */
  changes: Change[];
  /** How long it took */
  seconds: number;
}

/** One tensor of a pair. Its figures are missing where the shapes differ. */
export interface Side {
  /** The element type, or the description of a sequence */
  dtype: string;
  /** Null for a sequence */
  shape: number[] | null;
  /** Of its finite values */
  mean?: number | null;
  /** Their standard deviation */
  std?: number | null;
  /** The least of them */
  min?: number;
  /** The greatest of them */
  max?: number;
  /** How many values are NaN */
  nans?: number;
}

/** A value outside the tolerance. */
export interface Outlier {
  /** Its index */
  position: number[];
  /** The value in A, as text */
  a: string;
  /** The value in B, as text */
  b: string;
}

/** The values outside the tolerance. */
export interface Outliers {
  /** How many there are */
  count: number;
  /** Their share of all values */
  share: number;
  /** A few of them */
  worst: Outlier[];
}

/** Both ends are 0 for equal values, and null for errors that are not finite. */
export interface Bin {
  /** The least absolute error in it */
  low: number | null;
  /** Its errors are below this */
  high: number | null;
  /** How many there are */
  count: number;
}

/** How far the largest values along the last axis are at the same positions. */
export interface TopK {
  /** How many of each row were compared */
  k: number;
  /** How many rows there are */
  rows: number;
  /** The share of the rows that have the same largest */
  top_1: number;
  /** The share of the `k` largest that both have */
  overlap: number;
}

/** Two tensors that stand for each other. Errors are over the places where both are finite, and are missing where the shapes differ. */
export interface Pair {
  /** The tensor's name */
  name: string;
  /** Whether the pair passes in its mode */
  agrees: boolean;
  /** The mode that was used: never `auto`, and also `custom` or `exact` */
  mode: string;
  /** The relative tolerance that was used */
  rtol: number;
  /** The absolute one */
  atol: number;
  /** The expected tensor */
  a: Side;
  /** The other */
  b: Side;
  /** The largest absolute error */
  max_abs_error?: number | null;
  /** The mean absolute error */
  mean_abs_error?: number | null;
  /** The largest error relative to A */
  max_rel_error?: number | null;
  /** The mean error relative to A */
  mean_rel_error?: number | null;
  /** The largest error in ULPs of the narrower type */
  max_ulps?: number | null;
  /** The mean error in those ULPs */
  mean_ulps?: number | null;
  /** The standard deviation of the differences */
  error_std?: number | null;
  /** The cosine similarity */
  cosine?: number | null;
  /** The values outside the tolerance */
  outliers?: Outliers;
  /** The absolute errors, by powers of ten */
  histogram?: Bin[];
  /** Null for integers, and for a last axis of 1 */
  top_k?: TopK | null;
}

/** How a tensor was made from a picture. Texts are spelt as the flags take them. */
export interface Preprocessing {
  /** Empty for a crop of what just covers the input */
  resize: string;
  /** Empty unless there is a letterbox */
  pad: string;
  /** `rgb`, `bgr`, `grey`, or `unknown` if the picture has too little colour */
  channel_order: string;
  /** The order of the values in memory */
  channels_last: boolean;
  /** `upright`, or how it is turned */
  orientation: string;
  /** What black and white became before they were normalised */
  range: number[];
  /** What was then subtracted, or empty */
  mean: string;
  /** What that was divided by, or empty */
  std: string;
  /** The flags with which assay makes the same tensor */
  flags: string;
}

export interface CompareReport {
  /** The file or folder with the expected tensors */
  a: string;
  /** The one that was compared with it */
  b: string;
  /** Whether all tensors agree */
  verdict: Sameness;
  /** One for each pair */
  tensors: Pair[];
  /** There if A is a picture that B was made from */
  preprocessing?: Preprocessing;
  /** What differs, and what was not compared */
  findings: Finding[];
}

/** An output. Its figures are null if it has no finite value. */
export interface OutputSummary extends TensorType {
  /** The least finite value */
  min: number | null;
  /** The greatest finite value */
  max: number | null;
  /** Of the finite values */
  mean: number | null;
  /** How many values are NaN */
  nans: number;
  /** How many are infinite */
  infinities: number;
}

/** One run of the model. Of a scenario, it is the last step. */
export interface Sample {
  /** Where its inputs come from */
  name: string;
  /** In the model's order */
  outputs: OutputSummary[];
  /** The file or folder that has them */
  saved_to: string | null;
  /** Of a decoder: the tokens of its prefill */
  prompt?: number[];
  /** The best token after the prefill, and after each step */
  tokens?: number[];
  /** Both as text, up to the end of the text. Empty with no tokeniser */
  text?: string;
}

export interface RunReport {
  /** What ran the model */
  engine: Engine;
  /** Those that ran */
  samples: Sample[];
  /** Those on the inputs and on the engine */
  findings: Finding[];
}

export type CellStatus = "not-tried" | "unsupported" | "right" | "open" | "wrong" | "crashed";

/** One operator in one type. */
export interface Cell {
  /** The operator */
  op: string;
  /** The element type */
  type: string;
  /** The last of these that any of its cases has */
  status: CellStatus;
  /** A count for each status */
  cases: Record<string, number>;
  /** Indices into the report's findings */
  findings: number[];
  /** The engine's first refusal, or empty */
  refusal: string;
  /** Why a case that differs is no fault, or empty */
  open: string;
}

/** The counts and the time are since the first call, if the run was resumed. */
export interface ConformReport {
  /** What was tested */
  engine: Engine;
  /** The engine, as it was given */
  spec: string;
  /** `wrong` if there is a fault */
  verdict: Verdict;
  /** The seed of the cases */
  seed: number;
  /** How many were tried */
  cases: number;
  /** The whole rounds over all cells */
  rounds: number;
  /** How long it took */
  seconds: number;
  /** One for each fault, and then those on the engine itself */
  findings: Finding[];
  /** The matrix */
  cells: Cell[];
  /** The operators for which no cases are generated */
  without_cases: string[];
}

/** How one family of operators computes one type. */
export interface Arithmetic {
  /** What results are kept in */
  storage: string;
  /** What products round their operands to */
  factors: string;
  /** What running sums are kept in */
  accumulator: string;
  /** `nearest` or `toward-zero` */
  rounding: string;
  /** The side of Winograd's output tile */
  winograd?: number;
  /** Whether its transforms interpolate at ±3 */
  integer_points?: boolean;
}

/** By how much one operator may be off in one type, beyond rounding. */
export interface Allowance {
  /** For any result */
  absolute: number;
  /** As a share of the result */
  relative: number;
  /** Whether it may read its input unquantised */
  skips_quantizer?: boolean;
}

/** It has the keys of a [profile file](devices.md#precision-profiles). */
export interface Profile {
  /** What reports call it */
  name: string;
  /** What results are kept in */
  storage: string;
  /** What products round their operands to */
  factors: string;
  /** What running sums are kept in */
  accumulator: string;
  /** `nearest` or `toward-zero` */
  rounding: string;
  /** Whether subnormal values become zero */
  flush_to_zero: boolean;
  /** The same for float16 alone */
  flush_float16?: boolean;
  /** What float16 gives in place of infinity */
  saturate_at?: number;
  /** `float`, `fixed-point` or `double-rounding` */
  requantize: string;
  /** The bits that the requantiser keeps below the step */
  guard_bits?: number;
  /** Whether quantised nodes are computed in integers */
  integer_kernels?: boolean;
  /** Those that differ from the above, by family and type */
  families: Record<string, Record<string, Arithmetic>>;
  /** The approximated functions, by operator and type */
  operators: Record<string, Record<string, Allowance>>;
}

/** One kernel in one type. */
export interface ProbedKernel {
  /** The operator, and its form */
  kernel: string;
  /** The element type */
  type: string;
  /** Whether the engine's own device computed it */
  measured: boolean;
  /** Whether it is within the error bars of the profile */
  right: boolean;
}

export interface ProbeReport {
  /** What was measured */
  engine: Engine;
  /** The engine, as it was given */
  spec: string;
  /** `wrong` if a result fits no known design */
  verdict: Verdict;
  /** What was found */
  profile: Profile;
  /** What was tried */
  kernels: ProbedKernel[];
  /** The results that fit no design, and then each departure */
  findings: Finding[];
  /** The profile's file, or empty */
  written: string;
  /** How long it took */
  seconds: number;
}

/** The size of a model. */
export interface Census {
  /** With its functions inlined, and with those of subgraphs */
  nodes: number;
  /** The size of its weights */
  weight_bytes: number;
  /** The opset of ONNX's own operators */
  opset: number;
  /** A count of nodes for each operator */
  operators: Record<string, number>;
}

export type RemarkKind = "declined" | "unchecked" | "failed";

/** A rewrite that was not applied. */
export interface Remark {
  /** The pass declined it, it cannot be checked, or it failed its check */
  kind: RemarkKind;
  /** The pass */
  name: string;
  /** Where it matched */
  node: string;
  /** Why, in words */
  reason: string;
}

export interface OptimizeReport {
  /** The old model */
  before: Census;
  /** The new model */
  after: Census;
  /** A count of rewrites for each pass */
  applied: Record<string, number>;
  /** How many rewrites were checked alone */
  checked: number;
  /** The rewrites that were left out */
  not_applied: Remark[];
  /** That of `diff` on the two models; null if they were not compared */
  verdict: Sameness | null;
  /** The files that were written */
  written: string[];
  /** Those on the rewrites and on the comparison */
  findings: Finding[];
}

/** A family of rewrites. */
export interface Pass {
  /** As for `--only` and `--skip` */
  name: string;
  /** What it does */
  summary: string;
}

/** What `--list` prints. */
export interface PassesReport {
  /** All the passes */
  passes: Pass[];
}

/** One change to the model. */
export interface Repair {
  /** The repair rules, in the order in which they were applied */
  rules: string[];
  /** The engine or the target that needed it, as it was given */
  engine: string;
  /** The nodes of each place; none if the whole model got another version */
  nodes: string[];
  /** How many places have it */
  places: number;
  /** How many other layers have the same operators, and were found right on inputs of assay's own */
  spared: number;
  /** What was changed */
  text: string;
  /** What was wrong */
  reason: string;
}

/** What `verify` says of the result on one engine. */
export interface RepairCheck {
  /** What was judged */
  engine: Engine;
  /** The engine, as it was given */
  spec: string;
  /** Whether it computes the result correctly */
  verdict: Verdict;
  /** How many were judged */
  nodes_judged: number;
}

/** The time of one run of the whole model. */
export interface RepairCost {
  /** As it was given */
  engine: string;
  /** Of the original; null if the engine failed on it */
  before_ms: number | null;
  /** Of the result; null if the engine cannot be timed */
  after_ms: number | null;
}

/** What a copy loses against its original. Shares are fractions. */
export interface Restoration {
  /** What the drops are measured in */
  metric: string;
  /** How many they were measured on */
  samples: number;
  /** Whether these samples did not steer the search */
  held_out: boolean;
  /** What the copy lost */
  drop_before: number | null;
  /** What the result loses */
  drop: number | null;
  /** The ends of that drop's 95% interval */
  interval: (number | null)[];
  /** What may be lost */
  budget: number;
}

export interface RepairReport {
  /** The file */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** Whether the result is right on each engine, and computes the same */
  verdict: Verdict;
  /** The report's last line */
  summary: string;
  /** What was changed, and why */
  repairs: Repair[];
  /** One for each `--engine` */
  checks: RepairCheck[];
  /** The sample of those checks that steered no repair */
  other_sample: string | null;
  /** The verdict of `diff` on the two models; null if they were not compared */
  compared: Sameness | null;
  /** One for each `--engine`, if the model was repaired */
  costs: RepairCost[];
  /** Null without `--like` */
  quality: Restoration | null;
  /** The files that were written */
  written: string[];
  /** Those on the result, and on what was not repaired */
  findings: Finding[];
  /** How long it took */
  seconds: number;
}

/** A node that stays in float32. */
export interface KeptNode {
  /** The node */
  name: string;
  /** `decoding`, `positions`, `overflow`, `accuracy`, or `untried` if no sample ran it */
  reason: string;
}

/** How a model was brought to 16 bits. */
export interface Precision {
  /** The 16-bit type */
  dtype: string;
  /** How many are in that type */
  nodes: number;
  /** The nodes that are not */
  kept: KeptNode[];
  /** The constants that were brought into its range */
  limited: string[];
  /** How far the worst output moves, as a fraction */
  error: number | null;
  /** How far it may move, as a fraction */
  budget: number;
  /** Those that this was measured on */
  samples: string[];
}

/** The keys from `before` on are there if the result is ONNX. */
export interface ConvertReport {
  /** The files that were written */
  written: string[];
  /** Those on the conversion */
  findings: Finding[];
  /** The report on an engine's own file */
  verify: VerifyReport | null;
  /** What wrote a result that is not ONNX */
  engine?: Engine;
  /** The old model */
  before?: Census;
  /** The new model */
  after?: Census;
  /** A count of rewrites for each pass */
  applied?: Record<string, number>;
  /** How many rewrites were checked alone */
  checked?: number;
  /** The rewrites that were left out */
  not_applied?: Remark[];
  /** That of `diff` on the two models; null if they were not compared */
  verdict?: Sameness | null;
  /** Null unless the model went to 16 bits */
  precision?: Precision | null;
}

export type Mode = "static" | "dynamic" | "int8-weights" | "int4-weights";

export type Method = "minmax" | "percentile" | "entropy" | "mse";

/** How the ranges were found. */
export interface Calibration {
  /** How many they rest on */
  samples: number;
  /** Whether they came from `--calibration` */
  reused: boolean;
  /** How long it took */
  seconds: number;
}

export type Metric = "top1" | "cosine" | "divergence" | "agreement" | "python" | "map" | "miou" | "cer" | "r2" | "spectral_distance";

/** What one output, or a part of one, has lost. */
export interface OutputDrop {
  /** The output */
  name: string;
  /** What its drop is measured in */
  metric: Metric;
  /** What was lost */
  drop: number | null;
  /** The ends of the drop's 95% interval */
  interval: (number | null)[];
  /** What may be lost */
  budget: number;
}

/** Shares are fractions. */
export interface Accuracy {
  /** What the drop is measured in */
  metric: Metric;
  /** How many it was measured on */
  samples: number;
  /** The float model's score */
  before: number | null;
  /** The quantised model's score */
  after: number | null;
  /** What was lost */
  drop: number | null;
  /** The ends of the drop's 95% interval */
  interval: (number | null)[];
  /** What may be lost */
  budget: number;
  /** The drop with nothing kept in float for accuracy */
  plain_drop: number | null;
  /** Whether these samples neither calibrated nor steered the search */
  held_out: boolean;
  /** How many steered the search */
  search_samples: number;
  /** Empty with a Python function as the metric */
  outputs: OutputDrop[];
}

/** The size of the weights. */
export interface WeightBytes {
  /** In the float model */
  before: number;
  /** In the quantised one */
  after: number;
}

/** The p50 of a run, in milliseconds. */
export interface MedianLatency {
  /** Of the float model */
  before: number;
  /** Of the quantised one */
  after: number;
}

/** A node that stays in float. */
export interface InFloat {
  /** Its name */
  node: string;
  /** Its operator */
  op: string;
  /** `accuracy`, `excluded`, `engine` or `unsupported` */
  reason: string;
  /** What is unsupported, or empty */
  why: string;
}

/** What quantising one node costs. */
export interface Sensitive {
  /** Its name */
  node: string;
  /** Its operator */
  op: string;
  /** The outputs' relative error when it alone is quantised */
  error: number | null;
}

export interface QuantizeReport {
  /** The float model */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** From `--target` */
  target: string;
  /** What measured */
  engine: Engine;
  /** That engine, as for `--engine` */
  spec: string;
  /** As it was chosen */
  mode: Mode;
  /** As it was chosen. Only `static` has one */
  method: Method | null;
  /** Whether the weights have 7 bits */
  reduced_range: boolean;
  /** How the ranges were found */
  calibration: Calibration;
  /** Whether each drop is within its budget */
  meets_budget: boolean;
  /** What was lost */
  accuracy: Accuracy;
  /** Null if nothing was written */
  weight_bytes: WeightBytes | null;
  /** Null if the models were not timed */
  latency_ms: MedianLatency | null;
  /** That of `verify` on the result, if it ran */
  verdict: Verdict | null;
  /** The nodes that were quantised */
  quantized: string[];
  /** With `int4-weights`, those of them that have 8 bits for accuracy */
  eight_bits: string[];
  /** The nodes whose channels were evened out */
  equalized: string[];
  /** The nodes that stay in float */
  in_float: InFloat[];
  /** The most sensitive first. Empty unless the nodes were ranked */
  sensitivity: Sensitive[];
  /** The files that were written, the model first */
  written: string[];
  /** Those on the data, the accuracy and the result */
  findings: Finding[];
  /** How long it took */
  seconds: number;
}

export type Task = "classification" | "regression" | "detection" | "segmentation" | "embedding" | "text" | "audio" | "language";

/** A sample that suffers. The answers are in a few words, or empty. */
export interface WorstSample {
  /** Its file, and its row there */
  name: string;
  /** What it loses against the first model, or for that against its label */
  harm: number | null;
  /** The right answer */
  label: string;
  /** The first model's answer */
  original: string;
  /** This model's answer */
  answer: string;
}

export type DamageCause = "rounding" | "clipped-range" | "wide-range" | "outlier-channel" | "shared-scale" | "bias-overflow" | "overflow" | "underflow" | "other";

/** What one layer of a copy does to the outputs, when it alone is put into the model. */
export interface Damage {
  /** The layer's nodes, as the model calls them */
  nodes: string[];
  /** The operator of the first */
  op: string;
  /** Its share of the damage of all layers */
  share: number;
  /** Null for all but the worst 16 */
  cause: DamageCause | null;
  /** The cause in words, or empty */
  text: string;
}

/** What a language model writes after one prompt, with the best token each time. */
export interface Continuation {
  /** Empty with no tokeniser */
  prompt: string;
  /** What it writes. That of a copy ends a few tokens after it differs */
  text: string;
  /** How many the first model wrote */
  tokens: number;
  /** The first token that is not the first model's, counted from 1 */
  first_difference: number | null;
}

/** One model on one engine. Figures are by the metric's name, the main one first. Shares are fractions. */
export interface EvaluatedModel {
  /** The file */
  path: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** The engine, as for `--engine` */
  spec: string;
  /** What computed its answers */
  engine: Engine;
  /** Its scores */
  metrics: Record<string, number | null>;
  /** The ends of their 95% intervals */
  intervals: Record<string, (number | null)[]>;
  /** By how much each is worse than the first model's */
  drops: Record<string, number | null>;
  /** The ends of the drops' 95% intervals */
  drop_intervals: Record<string, (number | null)[]>;
  /** The size of its files */
  bytes: number;
  /** The median time of a run; null if it was not timed */
  p50_ms: number | null;
  /** The worst first */
  worst_samples: WorstSample[];
  /** For a copy, its layers, the worst first */
  damage: Damage[];
  /** Null unless the model is a decoder */
  continuation: Continuation | null;
  /** How long it took to rank them */
  damage_seconds: number;
}

export interface EvaluateReport {
  /** What the model was taken to do */
  task: Task;
  /** How its outputs were read */
  reading: string;
  /** How many were measured */
  samples: number;
  /** Whether they have labels. If not, the first model's answers stand in */
  labelled: boolean;
  /** How far each score of the first model moves when its inputs change in their last bits */
  instability: Record<string, number>;
  /** Each model on each engine, in the order given */
  models: EvaluatedModel[];
  /** Those on the data and on the copies */
  findings: Finding[];
  /** How long it took to measure the quality */
  quality_seconds: number;
  /** How long all took */
  seconds: number;
}

export type Scenario = "single" | "offline" | "server";

/** A machine on which something was timed. */
export interface Machine {
  /** Empty for this one */
  host: string;
  /** The processor's name */
  cpu: string;
  /** The version of Linux */
  kernel: string;
  /** The vector units, as Linux names them */
  features: string[];
  /** Whether it has VNNI, or Arm's dot product */
  vnni: boolean;
  /** Those that the process may use */
  cores: number;
  /** The same, without hyper-threads */
  physical_cores: number;
  /** Those well below the fastest */
  little_cores: number;
  /** What sets the clock rate */
  governor: string;
  /** Its memory */
  memory_bytes: number;
  /** A container's limit, in cores */
  cpu_limit: number | null;
  /** A container's limit, in bytes */
  memory_limit: number | null;
  /** Those busy with other work while nothing was timed */
  busy_cores: number;
}

export type Check = "ok" | "not-verified" | "incomplete" | "wrong";

export type Standing = "" | "fastest" | "tie" | "slower";

/** The times of single requests, in milliseconds. */
export interface Latency {
  /** The median */
  p50: number | null;
  /** The 90th percentile */
  p90: number | null;
  /** The 99th percentile */
  p99: number | null;
  /** The longest */
  max: number | null;
  /** The mean */
  mean: number | null;
}

/** A kernel of the engine's own graph. */
export interface Step {
  /** The engine's name for it */
  kernel: string;
  /** Its operator */
  op: string;
  /** The implementation or the provider that ran it */
  form: string;
  /** Its time in one run */
  ms: number;
  /** Your nodes in it */
  nodes: string[];
}

/** One row of `bench`. Its figures are null if it could not be timed. */
export interface TimedRun {
  /** What was timed */
  engine: Engine;
  /** The value for `--engine` */
  spec: string;
  /** The file */
  model: string;
  /** The inputs' types and shapes, as text */
  shapes: string;
  /** The samples in one request */
  batch: number;
  /** The requests that ran at once */
  streams: number;
  /** Requests a second, or 0 for each after the last */
  rate: number;
  /** Whether another model ran beside it */
  together: boolean;
  /** That of `verify` on the engine */
  verdict: Check;
  /** Empty if it is not ranked */
  standing: Standing;
  /** Its cost over that of the fastest, or if `together` over its own alone */
  slowdown: number | null;
  /** How many were timed */
  runs: number;
  /** How many came before those */
  warm_up_runs: number;
  /** The requests that still waited at the end */
  backlog: number;
  /** The time of a request */
  latency_ms: Latency;
  /** Samples a second */
  throughput: number | null;
  /** Of a decoder: the median time of its prefill */
  first_token_ms: number | null;
  /** Of a decoder: the tokens that its steps give in a second. Its latencies are those of the steps */
  tokens_per_s: number | null;
  /** The cores that it kept busy */
  cpu_cores: number | null;
  /** The time to load the model */
  load_ms: number | null;
  /** The time to the first result */
  first_result_ms: number | null;
  /** The most that the engine's process took */
  peak_memory_bytes: number | null;
  /** For each of those ten figures, its lowest and its highest value */
  spread: Record<string, number[]> | null;
  /** For each of them, its value in each round or start */
  series: Record<string, number[]> | null;
  /** Those on this row */
  findings: Finding[];
  /** With `--profile` */
  profile?: Step[];
}

/** The memory of models that ran at the same time. */
export interface Party {
  /** The engine, as it was given */
  spec: string;
  /** With a process for each model */
  bytes_apart: number;
  /** In one process; null if not known */
  bytes_together: number | null;
}

export interface BenchReport {
  /** The file */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** How requests arrived */
  scenario: Scenario;
  /** `p50`, `p99` or `throughput` */
  ranked_by: string;
  /** The turns that each row had */
  rounds: number;
  /** How long each row was timed */
  seconds: number;
  /** Where the engines ran */
  machines: Machine[];
  /** One for each row */
  runs: TimedRun[];
  /** With `--with`, one for each engine */
  parties: Party[];
  /** Those on no one row */
  findings: Finding[];
}

/** What was asked for. The rest is null. */
export interface Goal {
  /** From `--p99` */
  p99_ms: number | null;
  /** From `--throughput` */
  throughput: number | null;
  /** From `--memory` */
  memory_bytes: number | null;
}

/** An engine with its settings. */
export interface Choice {
  /** The engine's name */
  engine: string;
  /** The value for `--engine` */
  spec: string;
  /** If it is set, this choice needs the model that `repair` writes for that `--engine` */
  repaired_for: string | null;
  /** Why it is ranked so, or was dropped */
  reasons: string[];
  /** Null if it was not measured */
  run: TimedRun | null;
}

export interface AdviseReport {
  /** The file */
  model: string;
  /** Identifies the model's graph and weights; null if the file cannot be read */
  digest: string | null;
  /** `transformer`, `convolutional`, `recurrent`, `classical` or `other` */
  kind: string;
  /** What was asked for */
  goal: Goal;
  /** False if the advice follows from rules of thumb */
  measured: boolean;
  /** From `--hardware` */
  hardware: string;
  /** Where it was measured */
  machine: Machine | null;
  /** Null if nothing was measured */
  meets_goal: boolean | null;
  /** Null if no engine can be advised */
  best: Choice | null;
  /** The next best first */
  runners_up: Choice[];
  /** Those that were ruled out */
  dropped: Choice[];
  /** The run of each engine with its defaults */
  defaults: TimedRun[];
  /** Python that runs the model with the best choice */
  code: string;
  /** How to serve it */
  serving: string;
  /** What else to try */
  suggestions: string[];
  /** Those on no one run */
  findings: Finding[];
  /** How many settings were timed */
  tried: number;
  /** How long the search took */
  seconds: number;
}

/** A model that is being served. */
export interface ServedModel {
  /** As in the routes */
  name: string;
  /** The file */
  model: string;
  /** The engine, as for `--engine` */
  spec: string;
  /** What runs it */
  engine: Engine;
  /** Its workers */
  instances: number;
  /** The most samples in one run */
  max_batch: number;
  /** Why requests are not batched, or empty */
  why_unbatched: string;
  /** Those from its start */
  findings: Finding[];
}

/** It is printed once, when the models are ready. */
export interface ServeReport {
  /** Where it listens */
  url: string;
  /** What it serves */
  models: ServedModel[];
}

/** What one replica takes. */
export interface Needs {
  /** The cores that it keeps busy */
  cpu_cores: number;
  /** Its memory */
  memory_bytes: number;
  /** The time to load the model */
  start_seconds: number;
  /** Whether these were measured on this engine */
  measured: boolean;
}

export interface PackageReport {
  /** Of the model and the service */
  name: string;
  /** From `--for` */
  target: string;
  /** The folder; empty if the verdict is `wrong` */
  written: string;
  /** What is in it */
  files: string[];
  /** The engine, as for `--engine` */
  spec: string;
  /** What serves the model */
  engine: Engine;
  /** That of `verify` on the engine */
  verdict: Check;
  /** The workers in each replica */
  instances: number;
  /** The most samples in one run */
  max_batch: number;
  /** Why requests are not batched, or empty */
  why_unbatched: string;
  /** What a replica takes */
  needs: Needs;
  /** The commands that deploy it */
  steps: string[];
  /** Those on the engine and on the package */
  findings: Finding[];
}

/** A further device of an engine, which is installed apart from it. */
export interface EngineAddition {
  /** As `--engine` takes it */
  spec: string;
  /** Whether it started */
  available: boolean;
  /** What it is */
  summary: string;
  /** Why it did not start, or empty */
  problem: string;
  /** How to get it */
  help: string;
}

/** Whether an engine works here. */
export interface EngineStatus extends Engine {
  /** Whether it started */
  available: boolean;
  /** Those that it offers */
  devices: string[];
  /** What it is */
  summary: string;
  /** Why it did not start, or empty */
  problem: string;
  /** How to get it, or another version of it */
  help: string;
  /** Such as ONNX Runtime's plugin providers */
  additions: EngineAddition[];
}

export interface EnginesReport {
  /** Each engine, or those of `--engine` */
  engines: EngineStatus[];
}

export interface CompletionReport {
  /** What the shell must run */
  script: string;
}
