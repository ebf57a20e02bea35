// How each box and wire of a pane is to look, given the reports, the selection and the search.
import { computed, type ReadonlySignal } from "@preact/signals";
import { page } from "./data";
import { measure, valueOf } from "./measures";
import { append, indexOf, type Key, type Model } from "./model";
import { hueOf, palette, type MarkKind, type Paint } from "./palette";
import type { Pane } from "./pane";
import type { Box, Wire } from "./scene";
import { matches } from "./search";
import { counterpartOf, findings, isTracing, keysOf, panes, selection } from "./state";

export interface Look extends Paint {
  marks: { kind: MarkKind; count: number }[];
  /** The value of the measure. */
  tag: string;
  isSelected: boolean;
  isMatch: boolean;
  trace?: Flow | "apart";
}

export interface Looks {
  ofBox: (box: Box) => Look;
  ofWire: (wire: Wire) => Flow | "selected" | "apart" | undefined;
}

type Flow = "feeds" | "fed";

const markOrder: MarkKind[] = ["error", "warning", "removed", "added", "changed", "note"];
const markHues = { error: 355, warning: 38, removed: 355, added: 145, changed: 38, note: undefined };

function marksIn(pane: Pane): Map<Key, MarkKind[]> {
  const marks = new Map<Key, MarkKind[]>();
  const add = (keys: Key[], kind: MarkKind): void => {
    for (const key of new Set(keys.flatMap((each) => [each, ...pane.model.holdersOf(each)]))) append(marks, key, kind);
  };
  for (const finding of findings.value) if (panes[finding.side] === pane) add(keysOf(finding), finding.severity);
  for (const { kind, a, b } of page.changes) {
    const key = pane.model.find(pane === panes[0] ? a : b);
    if (key && (kind === "added" || kind === "removed" || kind === "changed")) add([key], kind);
  }
  return marks;
}

/** All that feeds a box, or that it feeds. */
function coneOf(model: Model, key: Key, flow: Flow): { tensors: Set<number>; boxes: Set<Key> } {
  const tensors = new Set(model.tensorsAt(key, flow === "feeds" ? "inputs" : "outputs"));
  const boxes = new Set<Key>();
  for (const tensor of tensors) {
    boxes.add(flow === "feeds" ? `i${tensor}` : `o${tensor}`);
    for (const node of flow === "feeds" ? [model.producers[tensor]] : (model.readers.get(tensor) ?? [])) {
      if (node < 0 || boxes.has(`n${node}`)) continue;
      boxes.add(`n${node}`);
      for (const block of model.blocksAround(`n${node}`)) boxes.add(`b${block}`);
      for (const next of flow === "feeds" ? model.readBy(node) : model.data.nodes[node].outputs) tensors.add(next);
    }
  }
  return { tensors, boxes };
}

function looksFor(pane: Pane): ReadonlySignal<Looks> {
  const { model } = pane;
  const allMarks = computed(() => marksIn(pane));
  const measured = computed(() => {
    const values = new Map<Key, number>();
    let most = 0;
    for (const { key, isOpen } of measure.value ? (pane.scene.value?.boxes.values() ?? []) : []) {
      const value = measure.value && valueOf(measure.value, model, key);
      if (value !== undefined) values.set(key, value);
      if (!isOpen) most = Math.max(most, value ?? 0);
    }
    return { values, most };
  });
  const found = computed(
    () => new Set(matches.value.filter((each) => each.pane === pane).map(({ key }) => pane.boxFor(key)?.key)),
  );

  return computed((): Looks => {
    const [colours, by, marked, { values, most }, matching] = [
      palette.value,
      measure.value,
      allMarks.value,
      measured.value,
      found.value,
    ];
    const place = selection.value;
    const chosen = place && (place.pane === pane ? place : counterpartOf(place))?.key;
    const cones =
      chosen && isTracing.value
        ? (["feeds", "fed"] as const).map((flow) => ({ flow, ...coneOf(model, chosen, flow) }))
        : undefined;
    const around = new Set(chosen ? [chosen, ...model.holdersOf(chosen)] : []);
    const given = new Set(chosen ? model.tensorsAt(chosen, "outputs") : []);
    const taken = new Set(chosen ? model.tensorsAt(chosen, "inputs") : []);
    const inside = new Set(chosen ? model.nodesIn(chosen) : []);
    const isWithin = (key: Key): boolean => around.has(key) || inside.has(model.nodesIn(key)[0]);

    const tagOf = ({ key, isOpen }: Box, value?: number): string => {
      if (!by || value === undefined || isOpen) return "";
      if (value > 0 || by.hasBar) return by.print(value);
      return by.fusedInto?.(model.nameOf(key)) ? "fused" : "";
    };

    const paintOf = (box: Box, worst?: MarkKind): Paint => {
      const plain = { fill: colours.card, stroke: colours.border };
      const value = values.get(box.key);
      if (box.isOpen) return { ...plain, fill: colours.frame[box.depth % 2] };
      if (pane.wiring().homes.has(box.key)) return { fill: colours.ground, stroke: colours.wire };
      if (box.key[0] === "i" || box.key[0] === "o") return { fill: colours.text, stroke: colours.text };
      if (by && !by.hasBar)
        return value ? colours.tint(48 - 26 * Math.sqrt(value / most), Math.sqrt(value / most)) : plain;
      const markHue = worst && markHues[worst];
      if (markHue !== undefined) return colours.tint(markHue, box.key[0] === "n" ? 0.15 : 0);
      if (by) return value ? colours.tint(value > 1 ? 355 : 212, 0.6 * Math.min(1, value) ** 2 - 0.05) : plain;
      const hue = box.key[0] === "n" && panes.length === 1 ? hueOf(model.data.nodes[indexOf(box.key)].op) : undefined;
      return hue === undefined ? plain : colours.tint(hue);
    };

    return {
      ofBox: (box) => {
        const kinds = marked.get(box.key) ?? [];
        const marks = markOrder
          .map((kind) => ({ kind, count: kinds.filter((each) => each === kind).length }))
          .filter(({ count }) => count > 0);
        const worst = box.isOpen || marks.at(0)?.kind === "note" ? undefined : marks.at(0)?.kind;
        const value = values.get(box.key);
        const trace =
          cones && !isWithin(box.key) ? (cones.find(({ boxes }) => boxes.has(box.key))?.flow ?? "apart") : undefined;
        const paint = paintOf(box, worst);
        if (trace && trace !== "apart" && !box.isOpen) paint.stroke = colours[trace];
        return {
          ...paint,
          ...(worst ? { stroke: colours.marks[worst] } : {}),
          marks: box.isOpen ? [] : marks,
          tag: tagOf(box, value),
          isSelected: box.key === chosen,
          isMatch: matching.has(box.key),
          trace,
        };
      },
      ofWire: ({ tensor, to }) => {
        const arrives = to === undefined || isWithin(to) || chosen?.[0] === "t";
        if (!cones) return given.has(tensor) || (taken.has(tensor) && arrives) ? "selected" : undefined;
        const [feeds, fed] = cones;
        if (feeds.tensors.has(tensor) && (arrives || feeds.boxes.has(to))) return "feeds";
        if (fed.tensors.has(tensor)) return "fed";
        return inside.has(model.producers[tensor]) ? undefined : "apart";
      },
    };
  });
}

const all = new Map(panes.map((pane) => [pane, looksFor(pane)]));

export const looksOf = (pane: Pane): Looks => (all.get(pane) ?? looksFor(pane)).value;
