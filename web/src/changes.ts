// A difference between two models, in a sentence.
import type { Change } from "./report_types";
import { panes } from "./state";

/** "between pad and pool", from the first node that feeds it and the first that reads it. */
function placeOf(side: number, label: string): string {
  const { model } = panes[side];
  const key = model.find(label);
  if (!key) return "";
  const [before, after] = [
    model.tensorsAt(key, "inputs").map((tensor) => model.boxOf(`t${tensor}`)),
    model.tensorsAt(key, "outputs").map((tensor) => {
      const reader = model.readers.get(tensor)?.[0];
      return reader === undefined ? (`o${tensor}` as const) : (`n${reader}` as const);
    }),
  ].map(([first]) => first && model.nameOf(first));
  if (before && after) return `, between ${before} and ${after}`;
  return after ? `, before ${after}` : "";
}

export function wordsFor({ kind, op, a, b, text }: Change): string {
  if (kind === "added") return `Only B has the ${op} ${b}${placeOf(1, b)}`;
  if (kind === "removed") return `Only A has the ${op} ${a}${placeOf(0, a)}`;
  if (kind === "renamed") return `${a} is named ${b} in B`;
  return a ? `${a}: ${text}` : text;
}
