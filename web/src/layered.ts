// One block's layout by the library.
import type { ElkExtendedEdge, ElkNode, ElkPort } from "elkjs/lib/elk-api.js";
import { arrange } from "./elk";
import type { Arranged, Padding, Room } from "./layout";
import type { Link } from "./links";
import type { Key } from "./model";
import { layersOf } from "./rows";

const longestForSimplex = 300;

const options = {
  "elk.algorithm": "layered",
  "elk.direction": "DOWN",
  "elk.edgeRouting": "ORTHOGONAL",
  "elk.separateConnectedComponents": "false",
  "elk.spacing.nodeNode": "24",
  "elk.spacing.edgeNode": "18",
  "elk.spacing.edgeEdge": "12",
  "elk.layered.spacing.nodeNodeBetweenLayers": "14",
  "elk.layered.spacing.edgeNodeBetweenLayers": "12",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "8",
  "elk.layered.thoroughness": "3",
};

/** Network simplex draws fewer bends, but its time grows with the square of the layers that all edges together span. */
function placementOf(links: Link[]): string {
  const length = layersOf(links).reduce((sum, [first, last]) => sum + last - first, 0);
  return length > longestForSimplex ? "BRANDES_KOEPF" : "NETWORK_SIMPLEX";
}

/** The library's graph. Its ids hold nothing of the model, so that equal blocks give equal graphs. */
function graphOf(rooms: Room[], links: Link[], { top, left, bottom, right }: Padding): ElkNode {
  const ports = new Map<string, string>();
  const nodes = rooms.map((child, i): ElkNode => {
    const { width, height } = child;
    const portsOf = (places: Map<number, number>, side: string, y: number): ElkPort[] =>
      [...places].map(([tensor, x], place) => {
        ports.set(`${side} ${child.key} ${tensor}`, `${i}${side}${place}`);
        return { id: `${i}${side}${place}`, x, y, width: 0, height: 0, layoutOptions: { "elk.port.side": side } };
      });
    const own = [...portsOf(child.entries, "NORTH", 0), ...portsOf(child.exits, "SOUTH", height)];
    return {
      id: `${i}`,
      width,
      height,
      ports: own,
      layoutOptions: { "elk.portConstraints": "FIXED_POS", "elk.alignment": "TOP" },
    };
  });
  // Where a tensor crosses the block's border there is a node of no size, in a layer of its own.
  const portOf = (side: string, key: Key | undefined, tensor: number): string => {
    const known = ports.get(`${side} ${key} ${tensor}`);
    if (known !== undefined) return known;
    const id = `border${nodes.length}`;
    const layer = side === "SOUTH" ? "FIRST_SEPARATE" : "LAST_SEPARATE";
    nodes.push({
      id,
      width: 0,
      height: 0,
      ports: [{ id: `${id}port`, x: 0, y: 0, width: 0, height: 0, layoutOptions: { "elk.port.side": side } }],
      layoutOptions: { "elk.portConstraints": "FIXED_POS", "elk.layered.layering.layerConstraint": layer },
    });
    ports.set(`${side} ${key} ${tensor}`, `${id}port`);
    return `${id}port`;
  };
  // The edge to a tensor's first reader is kept straight, rather than a skip connection or a mask's.
  const fanOuts = Map.groupBy(links, ({ tensor }) => tensor);
  const isMain = (link: Link, all = fanOuts.get(link.tensor) ?? []): boolean => all[0] === link && all.length < 4;
  const edges = links.map(({ tensor, from, to, via = tensor }, i): ElkExtendedEdge => ({
    id: `edge${i}`,
    sources: [portOf("SOUTH", from, via)],
    targets: [portOf("NORTH", to, tensor)],
    layoutOptions: { "elk.layered.priority.straightness": isMain(links[i]) ? "10" : "1" },
  }));
  const own = {
    "elk.padding": `[top=${top},left=${left},bottom=${bottom},right=${right}]`,
    "elk.layered.nodePlacement.strategy": placementOf(links),
  };
  return { id: "root", children: nodes, edges, layoutOptions: { ...options, ...own } };
}

export async function layered(rooms: Room[], links: Link[], padding: Padding): Promise<Arranged> {
  const { width = 0, height = 0, children = [], edges = [] } = await arrange(graphOf(rooms, links, padding));
  const paths = edges.map(({ sections = [] }) =>
    sections.flatMap((each) => [each.startPoint, ...(each.bendPoints ?? []), each.endPoint]),
  );
  // Copies, since equal blocks share the library's result.
  return {
    width,
    height,
    corners: children.map(({ x = 0, y = 0 }) => ({ x, y })),
    paths: paths.map((path) => path.map(({ x, y }) => ({ x, y }))),
  };
}
