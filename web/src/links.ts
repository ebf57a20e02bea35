import { append, type Key, type Model } from "./model";

/** A tensor's way between two children of one block. A missing end lies outside the block. */
export interface Link {
  tensor: number;
  from?: Key;
  to?: Key;
  /** For a tensor in a bundle, the one whose wire carries the whole bundle. */
  via?: number;
}

export interface Wiring {
  /** By block. */
  links: Map<number, Link[]>;
  /** By block, the boxes of the tensors that enter the graph and leave it. */
  ends: Map<number, Key[]>;
  /** For each of those that is not in the graph's root, the blocks around it from the root inwards. */
  homes: Map<Key, number[]>;
}

const fewestInLayers = 4;
const fewestReaders = 3;

/** An input or output that only one layer of a model uses, such as its cache, is put into that layer. */
function homesOf(model: Model, users: Map<Key, number[]>): Map<Key, number[]> {
  const homes = new Map<Key, number[]>();
  for (const [key, nodes] of users) {
    const chains = nodes.map((node) => model.blocksAround(`n${node}`));
    const common = chains.reduce((a, b) => a.filter((block, level) => block === b[level]));
    const isConstant = nodes.every((node) => model.data.nodes[node].op === "Constant");
    if (common.slice(1).some((block) => isConstant || model.isLayer(block))) homes.set(key, common);
  }
  const layers = new Set([...homes.values()].map((chain) => chain.slice(1).find((block) => model.isLayer(block))));
  return homes.size >= fewestInLayers && layers.size > 1 ? homes : new Map<Key, number[]>();
}

/**
 * Tensors that go from one box to the same several boxes, as a mask and positions go to every layer, share a wire.
 * So do those between two layers of a decoder, which keeps the layers in one column.
 */
function bundle(links: Link[], isCachedLayer: (key?: Key) => boolean): void {
  const leaders = new Map<string, number>();
  for (const [tensor, own] of Map.groupBy(links, (link) => link.tensor)) {
    if (own.length < fewestReaders && !(isCachedLayer(own[0].from) && isCachedLayer(own[0].to))) continue;
    const way = [own[0].from, ...own.map(({ to }) => to).sort()].join(" ");
    const leader = leaders.get(way);
    if (leader === undefined) leaders.set(way, tensor);
    else for (const link of own) link.via = leader;
  }
}

/** Cuts each edge of a graph at the borders of the blocks that it crosses. */
export function wiringOf(model: Model, graphIndex: number, showsArithmetic: boolean): Wiring {
  const { nodes, tensors, graphs } = model.data;
  const graph = graphs[graphIndex];
  const members = new Set(model.nodesIn(`b${graph.root}`));
  const isShown = (node: number): boolean => showsArithmetic || !nodes[node].arithmetic;
  const ends = new Set(graph.inputs.map((tensor): Key => `i${tensor}`));
  const uses = [...members]
    .filter(isShown)
    .flatMap((node) => model.readBy(node).map((tensor) => ({ tensor, node })))
    .filter(({ tensor }) => tensors[tensor].role === undefined);
  const users = new Map<Key, number[]>();
  for (const { tensor, node } of uses) if (!members.has(model.producers[tensor])) append(users, `i${tensor}`, node);
  for (const tensor of graph.outputs)
    if (members.has(model.producers[tensor])) append(users, `o${tensor}`, model.producers[tensor]);
  const homes = homesOf(model, users);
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
    const [up, down] = [source, reader].map((key) =>
      key[0] === "n" ? model.blocksAround(key) : (homes.get(key) ?? [graph.root]),
    );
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

  for (const { tensor, node } of uses) connect(tensor, `n${node}`);
  for (const tensor of graph.outputs) {
    connect(tensor, `o${tensor}`);
    ends.add(`o${tensor}`);
  }
  const cached = new Set<Key | undefined>(
    [...homes.values()].map((chain): Key => `b${chain.slice(1).find((block) => model.isLayer(block)) ?? -1}`),
  );
  for (const own of links.values()) bundle(own, (key) => cached.has(key));
  return { links, ends: Map.groupBy(ends, (key) => homes.get(key)?.at(-1) ?? graph.root), homes };
}
