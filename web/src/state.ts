// What the page shows, and all that the user can do to it.
import { computed, signal } from "@preact/signals";
import { page } from "./data";
import { indexOf, Model, type Key } from "./model";
import { Pane } from "./pane";
import type { Change } from "./report_types";
import { findingOf, sectionsOf, type Finding, type Section, type Subject } from "./reports";
import { settings, type Settings } from "./settings";

export interface Place {
  pane: Pane;
  key: Key;
}

export const panes = page.models.map((data) => new Pane(new Model(data)));
export const notice = signal("");
export const selection = signal<Place | undefined>(undefined);
export const isTracing = signal(false);

export const subjectsWith = (digests: string[]): Subject[] =>
  page.models.map(({ name, facts, graphs }, side) => ({
    name,
    digest: digests[side],
    nodes: Number(new Map(facts).get("nodes")),
    hasSubgraphs: graphs.length > 1,
  }));

function firstSections(): Section[] {
  const reported = page.overlays.flatMap(({ name, report }) => {
    try {
      return sectionsOf(name, report, subjectsWith(page.digests ?? []));
    } catch (error) {
      notice.value = (error as Error).message;
      return [];
    }
  });
  const said = new Set(reported.flatMap((section) => section.findings).map(({ rule }) => rule));
  if (said.has("broken-graph")) said.add("not-inferred");
  const own = page.models.map(({ name, notes }, side) => ({
    side,
    title: name,
    verdict: "",
    summary: "",
    findings: notes
      .map(findingOf)
      .filter(({ rule }) => side > 0 || !said.has(rule))
      .map((note) => ({ ...note, side })),
    scores: new Map<string, number>(),
    steps: [],
  }));
  return [...reported, ...own.filter((section) => section.findings.length > 0)];
}

export const sections = signal(firstSections());
export const findings = computed(() => sections.value.flatMap((section) => section.findings));
export const activeFinding = signal<Finding | undefined>(undefined);
export const showsDetails = signal(panes.length === 1 && sections.value.length === 0);

/** In the pane of the finding's side. */
export function keysOf({ side, nodes, tensor }: Finding): Key[] {
  const model = panes.at(side)?.model;
  if (!model) return [];
  const keys = nodes.map((label) => model.find(label)).filter((key) => key !== undefined);
  const index = keys.length === 0 && tensor ? model.findTensor(tensor) : undefined;
  const isLoose = index !== undefined && model.producers[index] < 0 && model.data.graphs[0].outputs.includes(index);
  const box = index === undefined ? undefined : isLoose ? (`o${index}` as Key) : model.boxOf(`t${index}`);
  return box ? [box] : keys;
}

const partners = [new Map(page.changes.map(({ a, b }) => [a, b])), new Map(page.changes.map(({ a, b }) => [b, a]))];

/** What stands for a box in the other model, if anything does. */
export function counterpartOf({ pane, key }: Place): Place | undefined {
  const other = panes.find((each) => each !== pane);
  if (!other) return undefined;
  const name = pane.model.nameOf(key);
  if (key[0] === "n") {
    const found = other.model.find(partners[panes.indexOf(pane)].get(name) ?? name);
    return found && { pane: other, key: found };
  }
  const alike = (model: Model): number[] =>
    key[0] === "b"
      ? model.data.blocks.flatMap(({ path }, i) => (path === name ? [i] : []))
      : model.data.tensors.flatMap((each, i) => (each.name === name ? [i] : []));
  const index = alike(other.model).at(alike(pane.model).indexOf(indexOf(key)));
  return index === undefined ? undefined : { pane: other, key: `${key[0]}${index}` as Key };
}

export function select(place: Place | undefined): void {
  selection.value = place;
  if (place && sections.value.length === 0 && panes.length === 1) showsDetails.value = true;
}

/** Selects it, and brings it to the middle of each pane. */
export async function goTo(place: Place, along: Key[] = []): Promise<void> {
  select(place);
  const before = settings.value;
  await Promise.all(
    [place, counterpartOf(place)].map(async (each) => {
      const box = each?.pane.model.boxOf(each.key);
      if (each && box) await each.pane.reveal([box, ...(each === place ? along : [])]);
    }),
  );
  if (settings.value !== before) await Promise.all(panes.map((pane) => pane.updateAround()));
}

export async function showFinding(finding: Finding): Promise<void> {
  activeFinding.value = finding;
  const [first, ...rest] = keysOf(finding);
  if (first) await goTo({ pane: panes[finding.side], key: first }, rest.slice(0, 30));
}

/** A node that only one model has is shown beside the place where the other lacks it. */
export async function showChange({ a, b }: Change): Promise<void> {
  const pane = panes[a ? 0 : 1];
  const key = pane.model.find(a || b);
  if (!key) return;
  const near = pane.model
    .tensorsAt(key, "inputs")
    .map((tensor) => pane.model.boxOf(`t${tensor}`))
    .map((each) => each && counterpartOf({ pane, key: each }))
    .find(Boolean);
  const graph = pane.model.graphOf(key);
  if (graph !== pane.graph.value) await showGraph(pane, graph);
  await Promise.all([goTo({ pane, key }), a && b ? undefined : near?.pane.reveal([near.key])]);
}

/** Shows a graph, and in the other pane the one that stands for it. */
export async function showGraph(pane: Pane, graph: number): Promise<void> {
  const other = panes.find((each) => each !== pane);
  const { owner, name } = pane.model.data.graphs[graph];
  const twin = owner < 0 ? undefined : counterpartOf({ pane, key: `n${owner}` });
  const same = other?.model.data.graphs.findIndex(
    (each, index) => (graph === 0 ? index === 0 : each.name === name) && each.owner === (twin ? indexOf(twin.key) : -1),
  );
  await Promise.all([pane.showGraph(graph), same !== undefined && same >= 0 ? other?.showGraph(same) : undefined]);
}

/** Opens or closes a block, in both models, or enters a node's graph. */
export async function toggle(place: Place): Promise<void> {
  const { pane, key } = place;
  const graph = key[0] === "n" ? pane.model.graphsIn(indexOf(key)).at(0) : undefined;
  if (graph !== undefined) await showGraph(pane, graph);
  if (key[0] !== "b") return;
  const opens = !pane.open.value.has(indexOf(key));
  await Promise.all([place, counterpartOf(place)].map(async (each) => each?.pane.setOpen(indexOf(each.key), opens)));
}

/** Back to the graph that holds this one. */
export async function leaveGraph(pane: Pane): Promise<void> {
  const { owner } = pane.model.data.graphs[pane.graph.value];
  await (owner < 0 ? showGraph(pane, 0) : goTo({ pane, key: `n${owner}` }));
}

const anchorIn = (pane: Pane): Key | undefined =>
  selection.value?.pane === pane ? pane.model.boxOf(selection.value.key) : undefined;

export async function openAll(isOpen: boolean): Promise<void> {
  for (const pane of panes) pane.open.value = new Set(isOpen ? pane.model.data.blocks.keys() : []);
  await Promise.all(
    panes.map((pane) =>
      isOpen && anchorIn(pane) ? pane.updateAround(anchorIn(pane)) : pane.update(() => pane.start()),
    ),
  );
}

export async function flip(setting: keyof Settings): Promise<void> {
  settings.value = { ...settings.value, [setting]: !settings.value[setting] };
  await Promise.all(
    panes.map((pane) =>
      setting === "horizontal" && !anchorIn(pane) ? pane.update(() => pane.start()) : pane.updateAround(anchorIn(pane)),
    ),
  );
}

/** Runs an action of the user's, and shows why if it fails. */
export function attempt(work: Promise<unknown>): void {
  work.catch((error: unknown) => (notice.value = error instanceof Error ? error.message : String(error)));
}
