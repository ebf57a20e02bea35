import { append, type Key, type Model } from "./model";

/** A tensor's way between two children of one block. A missing end lies outside the block. */
export interface Link {
  tensor: number;
  from?: Key;
  to?: Key;
}

export interface Wiring {
  /** By block. */
  links: Map<number, Link[]>;
  /** The boxes of the tensors that enter the graph and leave it. */
  ends: Key[];
}

/** Cuts each edge of a graph at the borders of the blocks that it crosses. */
export function wiringOf(model: Model, graphIndex: number, showsArithmetic: boolean): Wiring {
  const { nodes, tensors, graphs } = model.data;
  const graph = graphs[graphIndex];
  const members = new Set(model.nodesIn(`b${graph.root}`));
  const isShown = (node: number): boolean => showsArithmetic || !nodes[node].arithmetic;
  const ends = new Set(graph.inputs.map((tensor): Key => `i${tensor}`));
  const links = new Map<number, Link[]>();
  const seen = new Set<string>();

  const add = (block: number, link: Link): void => {
    const id = `${block} ${link.tensor} ${link.from} ${link.to}`;
    if (!seen.has(id)) append(links, block, link);
    seen.add(id);
  };

  const connect = (tensor: number, reader: Key): void => {
    const producer = model.producers[tensor];
    if (members.has(producer) && !isShown(producer)) return;
    const source: Key = members.has(producer) ? `n${producer}` : `i${tensor}`;
    if (source[0] === "i") ends.add(source);
    const [up, down] = [source, reader].map((key) => (key[0] === "n" ? model.blocksAround(key) : [graph.root]));
    const childAt = (blocks: number[], level: number, leaf: Key): Key =>
      level + 1 < blocks.length ? `b${blocks[level + 1]}` : leaf;
    let common = 0;
    while (common + 1 < up.length && up[common + 1] === down[common + 1]) ++common;
    add(up[common], { tensor, from: childAt(up, common, source), to: childAt(down, common, reader) });
    for (let level = common + 1; level < up.length; ++level)
      add(up[level], { tensor, from: childAt(up, level, source) });
    for (let level = common + 1; level < down.length; ++level)
      add(down[level], { tensor, to: childAt(down, level, reader) });
  };

  for (const node of members) {
    for (const tensor of isShown(node) ? model.readBy(node) : []) {
      if (tensors[tensor].role === undefined) connect(tensor, `n${node}`);
    }
  }
  for (const tensor of graph.outputs) {
    connect(tensor, `o${tensor}`);
    ends.add(`o${tensor}`);
  }
  return { links, ends: [...ends] };
}
