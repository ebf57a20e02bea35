// Reads the reports of docs/reference/json.md. A file may hold anything, so each value is checked where it is taken.
import { digits } from "./format";
import type * as Json from "./report_types";

export interface Finding {
  /** Which of the page's models it is about. */
  side: number;
  help: string;
  rule: string;
  severity: Json.Severity;
  nodes: string[];
  tensor: string;
  message: string;
  /** Each line with its label. */
  lines: [string, string][];
  map?: Json.ErrorMap;
}

/** One engine's results, or a command's only ones. */
export interface Section {
  side: number;
  /** The report does not identify its model, so its verdict may be about another. */
  isUnconfirmed?: boolean;
  title: string;
  verdict: string;
  summary: string;
  findings: Finding[];
  /** By node, its error over its bar. */
  scores: Map<string, number>;
  /** The kernels of a profile. The time of each counts for the first of its nodes. */
  steps: { ms: number; nodes: string[] }[];
  /** By node, how far quantising it alone moves the outputs. */
  sensitivity?: Map<string, number>;
  /** By node, its layer's share of what a copy of the model loses. */
  damage?: Map<string, number>;
}

/** The keys that any of these records has, with values that are not yet checked. */
type Fields<T> = Partial<Record<T extends unknown ? keyof T : never, unknown>>;
type AnyRun = Json.Run | Json.TimedRun;
type AnyReport =
  | { format: number }
  | Json.ErrorReport
  | Json.VerifyReport
  | Json.LintReport
  | Json.DiffReport
  | Json.ConvertReport
  | Json.EvaluateReport
  | Json.QuantizeReport
  | Json.RepairReport;

const fields = <T>(value: unknown): Fields<T> => (typeof value === "object" && value !== null ? value : {});
const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const text = (value: unknown): string => (typeof value === "string" || typeof value === "number" ? `${value}` : "");
const texts = (value: unknown): string[] => list(value).map(text);

export function findingOf(value: unknown): Finding {
  const json = fields<Json.Finding>(value);
  const labelled = (label: string, lines: string[]): [string, string][] =>
    lines.filter(Boolean).map((line) => [label, line]);
  const wordsOf = (items: unknown): string[] =>
    list(items).map((item) => text(fields<Json.Explanation | Json.Effect>(item).text));
  const placeOf = ({ module, file, line }: Fields<Json.Source>): string =>
    [text(module), file ? `${text(file).replace(/^.*[/\\]/, "")}:${text(line)}` : ""].filter(Boolean).join(", ");
  const map = fields<Json.ErrorMap>(json.map);
  return {
    side: 0,
    help: text(json.help),
    rule: text(json.rule),
    severity: json.severity === "error" || json.severity === "warning" ? json.severity : "note",
    nodes: texts(json.nodes),
    tensor: text(json.tensor),
    message: text(json.message),
    lines: [
      ...labelled("evidence", texts(json.details)),
      ...labelled("fits", wordsOf(json.explanations)),
      ...labelled("effect", wordsOf(json.effects)),
      ...labelled(
        "source",
        list(json.sources)
          .map(fields<Json.Source>)
          .map(placeOf),
      ),
      ...labelled("optimiser", texts(json.optimizers)),
      ...labelled("avoid it with", [text(json.workaround)]),
      ...labelled("reproducer", [text(json.reproducer)]),
    ],
    map: json.map ? { shape: list(map.shape).map(Number), axes: texts(map.axes), plane: texts(map.plane) } : undefined,
  };
}

function runOf(run: Fields<AnyRun>, nodes: unknown): Section {
  const engine = fields<Json.Engine>(run.engine);
  const scoreOf = ({ node, score }: Fields<Json.Score>): [string, number] => [
    text(node),
    typeof score === "number" ? score / Number(run.bar) : Infinity,
  ];
  const { p50 } = fields<Json.Latency>(run.latency_ms);
  const named = [engine.name ?? run.spec, engine.version, engine.precision].map(text).filter(Boolean).join(" ");
  const judged = run.nodes_judged === undefined ? "" : `${text(run.nodes_judged)} of ${text(nodes)} nodes judged`;
  return {
    side: 0,
    title: run.latency_ms || !named ? text(run.spec) : named,
    verdict: text(run.verdict),
    summary: typeof p50 === "number" ? `p50 ${digits(p50)} ms` : judged,
    findings: list(run.findings).map(findingOf),
    scores: new Map(
      list(run.scores)
        .map(fields<Json.Score>)
        .map(scoreOf),
    ),
    steps: list(run.profile)
      .map(fields<Json.Step>)
      .map(({ ms, nodes }) => ({ ms: Number(ms) || 0, nodes: texts(nodes) })),
  };
}

/** The layers of a copy that `assay evaluate` has ranked. Those with over a twentieth of the damage are listed. */
function damageOf(copy: Fields<Json.EvaluatedModel>): Section {
  const layers = list(copy.damage).map(fields<Json.Damage>);
  const findingFor = (layer: Fields<Json.Damage>): Fields<Json.Finding> => ({
    rule: text(layer.cause),
    severity: "warning",
    nodes: layer.nodes,
    message: `${texts(layer.nodes).join(", ")} does ${Math.round(100 * Number(layer.share))}% of the damage: ${text(layer.text)}`,
  });
  return {
    side: 0,
    title: `${text(copy.path)} on ${text(copy.spec)}`,
    verdict: "",
    summary: "",
    findings: layers
      .filter(({ share }) => Number(share) > 0.05)
      .map(findingFor)
      .map(findingOf),
    scores: new Map(),
    steps: [],
    damage: new Map(layers.flatMap(({ nodes, share }) => texts(nodes).map((node) => [node, Number(share) || 0]))),
  };
}

/** A model on the page, as far as a report can be checked against it. */
export interface Subject {
  name: string;
  digest: string;
  nodes: number;
  hasSubgraphs: boolean;
}

/** A model that lacks its data files has only the start of its digest. */
const isOf = (digest: unknown, subject: Subject): boolean =>
  typeof digest === "string" && (digest.startsWith(subject.digest) || subject.digest.startsWith(digest));

const onSide = (side: number, section: Section): Section => ({
  ...section,
  side,
  findings: section.findings.map((finding) => ({ ...finding, side })),
});

/** Throws if the report is about none of the models. One with no name was written together with the page. */
export function sectionsOf(name: string, value: unknown, subjects: Subject[]): Section[] {
  const report = fields<AnyReport>(value);
  const members = list(report.models).map(fields<Json.ModelSummary>);
  const digests = [report, fields<Json.ComparedModel>(report.a), ...members]
    .map(({ digest }) => digest)
    .filter((digest) => typeof digest === "string");
  const side = subjects.findIndex((subject) => digests.some((digest) => isOf(digest, subject)));
  // The first release did not count the nodes of subgraphs.
  const fits = ({ nodes, hasSubgraphs }: Subject): boolean =>
    nodes === report.nodes || (hasSubgraphs && nodes > Number(report.nodes));
  const hasOtherSize = report.samples !== undefined && !subjects.some(fits);
  if (name !== "" && side < 0 && (digests.length > 0 || hasOtherSize))
    throw new Error(`${name} is a report on another model. Run the command again on ${subjects.at(0)?.name}.`);

  // A report on several models has the runs of them all.
  const own = members.filter(({ digest }) => side < 0 || isOf(digest, subjects[side])).map(({ model }) => model);
  const runs = list(report.runs).filter((run) => members.length === 0 || own.includes(fields<Json.Run>(run).model));
  const sections = sectionsIn(name, { ...report, runs }).map((section) => ({
    ...onSide(Math.max(side, 0), section),
    isUnconfirmed: name !== "" && side < 0,
  }));

  // A command that writes a model verifies its result, which the page may not show.
  const result = fields<Json.VerifyReport>(report.verify);
  const shown = subjects.findIndex((subject) => isOf(result.digest, subject));
  const checks = (report.verify ? sectionsIn("", result) : []).map((section) =>
    shown < 0 ? { ...section, title: `the result on ${section.title}` } : onSide(shown, section),
  );
  return [...sections, ...checks];
}

function sectionsIn(name: string, value: unknown): Section[] {
  const report = fields<AnyReport>(value);
  if (report.format === undefined && name !== "") throw new Error(`${name} is no report of assay's.`);
  if (report.error !== undefined)
    throw new Error(`${name} holds only an error: ${text(fields<Json.Failure>(report.error).message)}`);
  const telltales = {
    repair: report.repairs,
    lint: report.targets,
    diff: report.changes,
    quantize: report.sensitivity,
    evaluate: report.task,
  };
  const command = Object.entries(telltales).find(([, telltale]) => telltale !== undefined)?.[0] ?? "";
  const kept = list(report.in_float)
    .map(fields<Json.InFloat>)
    .filter(({ reason }) => reason === "accuracy");
  const keptFinding = ({ node }: Fields<Json.InFloat>): Fields<Json.Finding> => ({
    rule: "kept-in-float",
    nodes: [node],
    message: `${text(node)} stays in float, for accuracy`,
  });
  const runs = list(report.runs).map((run) => runOf(fields<AnyRun>(run), report.nodes));
  const repairs = list(report.repairs)
    .map(fields<Json.Repair>)
    .map(({ rules, nodes, text: message, reason }) => ({
      rule: texts(rules).join(", "),
      nodes,
      message,
      details: [reason],
    }));
  const findings = [...repairs, ...list(report.findings), ...list(report.notes), ...kept.map(keptFinding)].map(
    findingOf,
  );
  const own = {
    side: 0,
    title: command || name || "notes",
    verdict: text(report.verdict),
    summary: command === "repair" ? text(report.summary) : "",
    findings,
    scores: new Map<string, number>(),
    steps: [],
    sensitivity: new Map(
      list(report.sensitivity)
        .map(fields<Json.Sensitive>)
        .map(({ node, error }) => [text(node), Number(error) || 0]),
    ),
  };
  const copies = list(report.models)
    .map(fields<Json.EvaluatedModel>)
    .filter(({ damage }) => list(damage).length > 0);
  const parts = [...runs, ...copies.map(damageOf)];
  return [...parts, ...(findings.length > 0 || parts.length === 0 ? [own] : [])];
}
