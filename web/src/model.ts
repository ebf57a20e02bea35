import type { ModelData, Pairs, TypeData } from "./data";

/** A node, a block, a tensor that enters or leaves a graph, or any tensor: "n12". */
export type Key = `${"n" | "b" | "i" | "o" | "t"}${number}`;

export const indexOf = (key: Key): number => Number(key.slice(1));
export const keyOfChild = (child: number): Key => (child < 0 ? `b${~child}` : `n${child}`);

export function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [value]);
  else list.push(value);
}

/** A model's tables, and the ways back through them. */
export class Model {
  readonly data: ModelData;
  /** By tensor; -1 for none. */
  readonly producers: Int32Array;
  readonly readers = new Map<number, number[]>();
  private readonly parents = new Map<Key, number>();
  private readonly named = new Map<string, Key>();
  private tensorsByName?: Map<string, number>;
  private readonly contents = new Map<number, number[]>();

  constructor(data: ModelData) {
    this.data = data;
    this.producers = new Int32Array(data.tensors.length).fill(-1);
    data.blocks.forEach((block, index) =>
      block.children.forEach((child) => this.parents.set(keyOfChild(child), index)),
    );
    data.nodes.forEach((node, index) => {
      for (const tensor of this.readBy(index)) append(this.readers, tensor, index);
      for (const tensor of node.outputs) if (tensor >= 0) this.producers[tensor] = index;
      if (!this.named.has(node.label)) this.named.set(node.label, `n${index}`);
    });
    data.tensors.forEach(({ node }, index) => {
      const reader = this.readers.get(index)?.[0];
      if (node !== undefined && reader !== undefined && !this.named.has(node)) this.named.set(node, `n${reader}`);
    });
    data.blocks.forEach((block, index) => {
      if (block.call !== undefined && !this.named.has(block.name)) this.named.set(block.name, `b${index}`);
    });
  }

  readBy(node: number): number[] {
    const { inputs, captured = [] } = this.data.nodes[node];
    return [...new Set([...inputs, ...captured])].filter((tensor) => tensor >= 0);
  }

  typeOf(tensor: number): TypeData {
    return this.data.types[this.data.tensors[tensor].type];
  }

  pairsOf(properties: [number, number][] = []): Pairs {
    return properties.map(([key, value]) => [this.data.strings[key], this.data.strings[value]]);
  }

  /** What a report means by a node's name. */
  find(label: string): Key | undefined {
    return this.named.get(label);
  }

  /** The first tensor of that name. */
  findTensor(name: string): number | undefined {
    this.tensorsByName ??= new Map(this.data.tensors.map((each, index) => [each.name, index] as const).reverse());
    return this.tensorsByName.get(name);
  }

  has(key: string): key is Key {
    const table = { n: this.data.nodes, b: this.data.blocks }[key[0]] ?? this.data.tensors;
    return /^[nbiot]\d+$/.test(key) && Number(key.slice(1)) < table.length;
  }

  nameOf(key: Key): string {
    if (key[0] === "n") return this.data.nodes[indexOf(key)].label;
    return key[0] === "b" ? this.data.blocks[indexOf(key)].path : this.data.tensors[indexOf(key)].name;
  }

  /** The box that stands for a key. For a tensor that is where it comes from, and for a weight its reader. */
  boxOf(key: Key): Key | undefined {
    if (key[0] !== "t") return key;
    const tensor = indexOf(key);
    if (this.producers[tensor] >= 0) return `n${this.producers[tensor]}`;
    if (this.data.tensors[tensor].role === undefined) return `i${tensor}`;
    const reader = this.readers.get(tensor)?.[0];
    return reader === undefined ? undefined : `n${reader}`;
  }

  /** The blocks around it, from its graph's root inwards. */
  blocksAround(key: Key): number[] {
    const blocks = [];
    for (let block = this.parents.get(key); block !== undefined; block = this.parents.get(`b${block}`))
      blocks.push(block);
    return blocks.reverse();
  }

  /** -1 for a tensor that is no graph's own input or output. */
  graphOf(key: Key): number {
    const index = indexOf(key);
    const root = this.blocksAround(key).at(0) ?? index;
    return this.data.graphs.findIndex((graph) =>
      key[0] === "i" || key[0] === "o"
        ? graph[key[0] === "i" ? "inputs" : "outputs"].includes(index)
        : graph.root === root,
    );
  }

  /** The boxes that lead to it from the main graph: blocks, and the nodes that own subgraphs. */
  holdersOf(key: Key): Key[] {
    const owner = this.data.graphs[this.graphOf(key)]?.owner ?? -1;
    const blocks = this.blocksAround(key).map((block): Key => `b${block}`);
    return owner < 0 ? blocks : [...this.holdersOf(`n${owner}`), `n${owner}`, ...blocks];
  }

  nodesIn(key: Key): number[] {
    if (key[0] !== "b") return key[0] === "n" ? [indexOf(key)] : [];
    let nodes = this.contents.get(indexOf(key));
    if (nodes === undefined) {
      nodes = this.data.blocks[indexOf(key)].children.flatMap((child) => this.nodesIn(keyOfChild(child)));
      this.contents.set(indexOf(key), nodes);
    }
    return nodes;
  }

  /** Whether a block is one of a series: it has an index in its name, or siblings that are alike. */
  isLayer(block: number): boolean {
    const { name, copies } = this.data.blocks[block];
    return copies > 1 || /(^|\.)\d+(\.|$)/.test(name);
  }

  parametersIn(key: Key): number {
    return this.nodesIn(key).reduce((sum, node) => sum + (this.data.nodes[node].parameters ?? 0), 0);
  }

  /** The subgraphs of a node, or the function that it calls. */
  graphsIn(node: number): number[] {
    const { attributes = [], function: called } = this.data.nodes[node];
    return [...attributes.flatMap((attribute) => attribute.graphs ?? []), ...(called === undefined ? [] : [called])];
  }

  /** The name that the operator's manual gives to an input or an output. */
  formalName(node: number, side: "inputs" | "outputs", place: number): string {
    const formal = this.data.manuals[this.data.nodes[node].manual ?? -1]?.[side] ?? [];
    const last = formal.at(-1);
    if (last?.kind.endsWith("variadic") && place >= formal.length - 1)
      return `${last.name}[${place - formal.length + 1}]`;
    return formal[place]?.name ?? `${place}`;
  }

  /** The tensors that a box takes from outside it, or gives. */
  tensorsAt(key: Key, side: "inputs" | "outputs"): number[] {
    if (key[0] !== "n" && key[0] !== "b") return key[0] === (side === "inputs" ? "i" : "o") ? [] : [indexOf(key)];
    const inside = new Set(this.nodesIn(key));
    const results = new Set(this.data.graphs[this.graphOf(key)].outputs);
    const leaves = (tensor: number): boolean =>
      results.has(tensor) || (this.readers.get(tensor) ?? []).some((reader) => !inside.has(reader));
    const tensors = [...inside].flatMap((node) =>
      side === "inputs"
        ? this.readBy(node).filter((tensor) => !inside.has(this.producers[tensor]) && !this.data.tensors[tensor].role)
        : this.data.nodes[node].outputs.filter(leaves),
    );
    return [...new Set(tensors)];
  }

  /** By node of the main graph, the length of the longest path to it. */
  depths(): Map<number, number> {
    const depths = new Map<number, number>();
    for (const node of this.nodesIn(`b${this.data.graphs[0].root}`).toSorted((a, b) => a - b)) {
      const before = this.readBy(node).reduce(
        (most, tensor) => Math.max(most, depths.get(this.producers[tensor]) ?? 0),
        0,
      );
      depths.set(node, before + 1);
    }
    return depths;
  }
}
