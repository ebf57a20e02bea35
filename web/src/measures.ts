// The quantities that the graph can be coloured by.
import { computed, signal } from "@preact/signals";
import { digits, short } from "./format";
import { indexOf, type Key, type Model } from "./model";
import type { Section } from "./reports";
import { panes, sections } from "./state";

export interface Measure {
  id: string;
  title: string;
  /** Which model a report measured. */
  side?: number;
  /** None where it is not known. */
  ofNode: (model: Model, node: number) => number | undefined;
  /** Whether a block has the sum of its nodes, or the worst of them. */
  isSummed: boolean;
  print: (value: number) => string;
  /** For errors, which are given as a share of their bar. */
  hasBar?: boolean;
  /** For a node that an engine computes within another's kernel, that other. */
  fusedInto?: (label: string) => string | undefined;
}

function bytesMade(model: Model, node: number): number | undefined {
  const sizes = model.data.nodes[node].outputs
    .filter((tensor) => tensor >= 0)
    .map((tensor) => model.data.tensors[tensor].bytes ?? NaN);
  const sum = sizes.reduce((a, b) => a + b, 0);
  return Number.isNaN(sum) ? undefined : sum;
}

const counts: Measure[] = [
  {
    id: "flops",
    title: "FLOPs",
    ofNode: (model, node) => model.data.nodes[node].flops,
    isSummed: true,
    print: (value) => short(value, "FLOP"),
  },
  { id: "memory", title: "Memory of outputs", ofNode: bytesMade, isSummed: true, print: (value) => short(value, "B") },
  {
    id: "parameters",
    title: "Parameters",
    ofNode: (model, node) => model.data.nodes[node].parameters ?? 0,
    isSummed: true,
    print: short,
  },
];

function timeIn({ side, title, steps }: Section, index: number): Measure {
  const times = new Map(steps.flatMap(({ ms, nodes }) => nodes.map((node, i) => [node, i === 0 ? ms : 0] as const)));
  const leaders = new Map(steps.flatMap(({ nodes }) => nodes.slice(1).map((node) => [node, nodes[0]] as const)));
  return {
    id: `time${index}`,
    side,
    title: `Time: ${title}`,
    ofNode: (model, node) => (model === panes[side].model ? times.get(model.data.nodes[node].label) : undefined),
    isSummed: true,
    print: (value) => `${digits(value)} ms`,
    fusedInto: (label) => leaders.get(label),
  };
}

export const measures = computed((): Measure[] => [
  ...sections.value
    .filter(({ scores }) => scores.size > 0)
    .map(({ side, title, scores }, i): Measure => ({
      id: `error${i}`,
      side,
      title: `Error: ${title}`,
      ofNode: (model, node) => (model === panes[side].model ? scores.get(model.data.nodes[node].label) : undefined),
      isSummed: false,
      print: (value) => (value === 0 ? "exact" : `${digits(value, 2)}× bar`),
      hasBar: true,
    })),
  ...sections.value.filter(({ steps }) => steps.length > 0).map(timeIn),
  ...sections.value
    .filter(({ sensitivity }) => sensitivity?.size)
    .map(({ side, sensitivity }, index): Measure => ({
      id: `sensitivity${index}`,
      side,
      title: "Sensitivity to quantising",
      ofNode: (model, node) =>
        model === panes[side].model ? sensitivity?.get(model.data.nodes[node].label) : undefined,
      isSummed: false,
      print: (value) => `${digits(100 * value, 2)}%`,
    })),
  ...sections.value
    .filter(({ damage }) => damage?.size)
    .map(({ side, title, damage }, index): Measure => ({
      id: `damage${index}`,
      side,
      title: `Damage: ${title}`,
      ofNode: (model, node) => (model === panes[side].model ? damage?.get(model.data.nodes[node].label) : undefined),
      isSummed: false,
      print: (value) => `${digits(100 * value, 2)}%`,
    })),
  ...counts,
]);

export const firstMeasure = (): string => measures.value.find((each) => !counts.includes(each))?.id ?? "";

/** Empty for the families of operators. */
export const measureId = signal(firstMeasure());
export const measure = computed(() => measures.value.find(({ id }) => id === measureId.value));

export function valueOf({ ofNode, isSummed }: Measure, model: Model, key: Key): number | undefined {
  if (key[0] === "n") return ofNode(model, indexOf(key));
  const values = model
    .nodesIn(key)
    .map((node) => ofNode(model, node))
    .filter((value) => value !== undefined);
  return values.length === 0 ? undefined : values.reduce((a, b) => (isSummed ? a + b : Math.max(a, b)));
}
