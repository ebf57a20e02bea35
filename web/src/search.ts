import { computed, signal } from "@preact/signals";
import { shapeOf } from "./format";
import type { Key, Model } from "./model";
import { panes, type Place } from "./state";

interface Entry {
  key: Key;
  kind: string;
  name: string;
  shape: string;
  /** All its names, in lower case, and all its shapes as ",1,64,". */
  words: string;
  shapes: string;
}

export interface Match extends Place {
  entry: Entry;
}

const catalogues = new Map<Model, Entry[]>();

function catalogueOf(model: Model): Entry[] {
  const { nodes, tensors, blocks, graphs } = model.data;
  const entryOf = (key: Key, kind: string, own: number[], more = ""): Entry => {
    const types = own.map((tensor) => model.typeOf(tensor));
    const name = model.nameOf(key);
    const words = [kind, name, more, ...own.map((tensor) => tensors[tensor].name), ...types.map(({ text }) => text)];
    const shapes = types.map(({ shape = [] }) => `,${shape.join(",")},`).join(" ");
    return {
      key,
      kind,
      name,
      shape: types.length > 0 ? shapeOf(types[0]) : "",
      words: words.join(" ").toLowerCase(),
      shapes: shapes.toLowerCase(),
    };
  };
  return [
    ...graphs[0].inputs.map((tensor) => entryOf(`i${tensor}`, "input", [tensor])),
    ...blocks.flatMap(({ path, kind }, i) => (path ? [entryOf(`b${i}`, kind || "block", [])] : [])),
    ...nodes.map(({ op, inputs, outputs, source }, i) =>
      entryOf(
        `n${i}`,
        op,
        [...outputs.filter((tensor) => tensor >= 0), ...inputs.filter((tensor) => tensors[tensor]?.role)],
        source?.module,
      ),
    ),
    ...graphs[0].outputs.map((tensor) => entryOf(`o${tensor}`, "output", [tensor])),
  ];
}

export const query = signal("");

/** Those that hold each word of the query. Exact names and operators come first, and then parts of names. */
export const matches = computed((): Match[] => {
  const wanted = query.value.trim().toLowerCase();
  if (wanted === "") return [];
  const terms = wanted
    .replace(/\s*([,×])\s*/g, "$1")
    .split(/\s+/)
    .map((word) => ({
      word,
      shape: `,${word.replace(/^[[(]|[\])]$/g, "").replace(/×|(?<=\d)x|x(?=\d)/g, ",")},`,
      split: `,${word.replaceAll("x", ",")},`,
    }));
  const rank = ({ entry: { name, kind } }: Match): number =>
    [name.toLowerCase() === wanted, kind.toLowerCase() === wanted, name.toLowerCase().includes(wanted), true].indexOf(
      true,
    );
  return panes
    .flatMap((pane) => {
      const entries = catalogues.get(pane.model) ?? catalogueOf(pane.model);
      catalogues.set(pane.model, entries);
      return entries
        .filter(({ words, shapes }) =>
          terms.every(
            ({ word, shape, split }) => words.includes(word) || shapes.includes(shape) || shapes.includes(split),
          ),
        )
        .map((entry) => ({ pane, key: entry.key, entry }));
    })
    .sort((a, b) => rank(a) - rank(b));
});
