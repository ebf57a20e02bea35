import { clipped, counted, dtypeOf, shapeOf, short, shortShapeOf, widthOf } from "./format";
import { indexOf, type Key, type Model } from "./model";
import type { Settings } from "./settings";

export const sizes = { title: 13, row: 11, label: 10.5, line: 15, header: 30 };
const longestRow = 44;

/** What is written on a box, and the room that takes. */
export interface Face {
  title: string;
  /** Beside the title: which copy of a repeated block it is. */
  aside: string;
  rows: string[];
  width: number;
  height: number;
}

function constantsOf(model: Model, node: number, settings: Settings): string[] {
  const { nodes, tensors } = model.data;
  return nodes[node].inputs.flatMap((index, place) => {
    if (index < 0) return [];
    const { role, elements } = tensors[index];
    const isHidden = !settings.arithmetic && nodes[model.producers[index]]?.arithmetic;
    if (role === undefined && !isHidden) return [];
    const name = model.formalName(node, "inputs", place);
    const value = elements === undefined ? shapeOf(model.typeOf(index)) : `= ${elements}`;
    if (isHidden && elements === undefined) return [`${name} from shapes`];
    return [/^\d/.test(name) ? value : `${name} ${value}`];
  });
}

/** Short items share a row. */
function packed(items: string[], most: number): string[] {
  const rows: string[] = [];
  for (const item of items) {
    const last = rows.at(-1);
    if (last !== undefined && last.length + item.length < 26) rows[rows.length - 1] = `${last} · ${item}`;
    else rows.push(item);
  }
  return rows.length > most ? [...rows.slice(0, most - 1), "…"] : rows;
}

function wordsOf(model: Model, key: Key, settings: Settings): { title: string; aside?: string; rows: string[] } {
  const index = indexOf(key);
  if (key[0] === "b") {
    const { name, kind, copy, copies } = model.data.blocks[index];
    const parameters = model.parametersIn(key);
    const parts = [
      kind,
      counted(model.nodesIn(key).length, "node"),
      parameters > 0 ? `${short(parameters)} params` : "",
    ];
    return {
      title: name,
      aside: copies > 1 ? `${copy} of ${copies}` : "",
      rows: [
        parts
          .filter(Boolean)
          .map((part) => clipped(part, 28))
          .join(" · "),
      ],
    };
  }
  if (key[0] !== "n") return { title: model.nameOf(key), rows: [] };
  const { op, label, attributes = [] } = model.data.nodes[index];
  const rows = [
    ...(settings.names ? [label] : []),
    ...(settings.weights ? packed(constantsOf(model, index, settings), 4) : []),
    ...packed(
      attributes
        .filter((each) => settings.attributes || each.graphs)
        .map((each) => `${each.name}${each.graphs ? ":" : " ="} ${each.text}`),
      8,
    ),
  ];
  return { title: op.replace(/^.*\./, ""), rows: rows.map((row) => clipped(row, longestRow)) };
}

export function faceOf(model: Model, key: Key, settings: Settings): Face {
  const { title: whole, aside = "", rows } = wordsOf(model, key, settings);
  const title = clipped(whole, longestRow);
  const isBlock = key[0] === "b";
  const top =
    widthOf(title, sizes.title, 600) + (aside ? widthOf("00 of 00", sizes.label) + 24 : 0) + (isBlock ? 18 : 0);
  const width = Math.max(isBlock ? 200 : 48, top, ...rows.map((row) => widthOf(row, sizes.row))) + 24;
  return {
    title,
    aside,
    rows,
    width: 8 * Math.ceil(width / 8),
    height: (isBlock ? 33 : 26) + rows.length * sizes.line,
  };
}

/** What is written on a tensor's edge. */
export function captionOf(model: Model, tensor: number): { shape: string; dtype: string; width: number } {
  const type = model.typeOf(tensor);
  const [shape, dtype] = [type.dtype === undefined && type.text === "?" ? "" : shortShapeOf(type), dtypeOf(type)];
  return { shape, dtype, width: widthOf(`${shape} ${dtype}`, sizes.label) + 2 };
}
