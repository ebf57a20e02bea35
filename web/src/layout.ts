// Lays out each open block by itself, from the innermost outwards, so that the work grows only linearly with a model.
// Here the flow always runs along y. For a horizontal picture the sizes go in transposed, and scene.ts turns them back.
import type { ElkExtendedEdge, ElkNode, ElkPort } from "elkjs/lib/elk-api.js";
import { arrange } from "./elk";
import { captionOf, faceOf, sizes, type Face } from "./face";
import type { Link, Wiring } from "./links";
import { append, indexOf, keyOfChild, type Key, type Model } from "./model";
import type { Settings } from "./settings";

export interface Point {
  x: number;
  y: number;
}

export interface Rect extends Point {
  width: number;
  height: number;
}

export interface Placed extends Rect {
  key: Key;
  face: Face;
  inner?: Layout;
  /** By tensor, how far across the box it enters or leaves. */
  entries: Map<number, number>;
  exits: Map<number, number>;
  captioned: number[];
}

export interface Route extends Link {
  points: Point[];
}

export interface Layout extends Pick<Placed, "width" | "height" | "entries" | "exits"> {
  children: Placed[];
  routes: Route[];
}

export interface Job {
  model: Model;
  wiring: Wiring;
  open: ReadonlySet<number>;
  settings: Settings;
}

const margin = 16;
const entryStep = 12;
const mostCaptions = 4;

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
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.thoroughness": "3",
};

/** The room that a box takes together with its captions. */
function roomOf(job: Job, { captioned, exits, width, height }: Placed): { width: number; height: number } {
  if (captioned.length === 0) return { width, height };
  const widths = captioned.map((tensor) => captionOf(job.model, tensor).width);
  if (job.settings.horizontal) return { width, height: height + Math.max(...widths) };
  return {
    width: Math.max(width, ...captioned.map((tensor, i) => (exits.get(tensor) ?? 0) + widths[i])),
    height: height + 14,
  };
}

async function placedOf(job: Job, key: Key, entering: number[], leaving: number[]): Promise<Placed> {
  const { model, settings } = job;
  const face = faceOf(model, key, settings);
  if (key[0] === "b" && job.open.has(indexOf(key))) {
    const inner = await layoutOf(job, indexOf(key), face);
    return { ...inner, x: 0, y: 0, key, face, inner, captioned: [] };
  }
  const captioned = settings.shapes ? leaving.slice(leaving.length > mostCaptions ? -1 : 0) : [];
  const widest = Math.max(0, ...captioned.map((tensor) => captionOf(model, tensor).width));
  const step = settings.horizontal || captioned.length < 2 ? 18 : widest + 14;
  const [across, height] = settings.horizontal ? [face.height, face.width] : [face.width, face.height];
  const width = Math.max(across, (leaving.length - 1) * step + 24);
  return {
    x: 0,
    y: 0,
    key,
    face,
    width,
    height,
    captioned,
    entries: new Map(entering.map((tensor) => [tensor, width / 2])),
    exits: new Map(leaving.map((tensor, i) => [tensor, width / 2 + (i - (leaving.length - 1) / 2) * step])),
  };
}

/** All edges are laid out to a box's middle, which keeps chains straight. This moves those from the sides apart. */
function spread(arriving: Route[], box: Placed): void {
  const middle = box.x + box.width / 2;
  const turn = (route: Route): Point => route.points[route.points.length - 3];
  const isBent = (route: Route): boolean => route.points.length >= 4;
  const left = arriving.filter((route) => isBent(route) && turn(route).x < middle);
  const right = arriving.filter((route) => isBent(route) && turn(route).x >= middle);
  const hasStraight = left.length + right.length < arriving.length;
  const first = hasStraight ? 1 : left.length === 0 || right.length === 0 ? 0 : 0.5;
  for (const [side, routes] of [
    [-1, left],
    [1, right],
  ] as const) {
    const step = Math.min(entryStep, (box.width / 2 - 6) / routes.length);
    routes.sort((a, b) => turn(a).y - turn(b).y);
    routes.forEach((route, i) => {
      const shift = Math.min((first + i) * step, Math.abs(turn(route).x - middle));
      for (const point of route.points.slice(-2)) point.x = middle + side * shift;
    });
  }
}

/** The library's graph. Its ids hold nothing of the model, so that equal blocks give equal graphs. */
function graphOf(job: Job, children: Placed[], links: Link[], padding: string): ElkNode {
  const ports = new Map<string, string>();
  const nodes = children.map((child, i): ElkNode => {
    const { width, height } = roomOf(job, child);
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
  const edges = links.map(({ tensor, from, to }, i): ElkExtendedEdge => ({
    id: `edge${i}`,
    sources: [portOf("SOUTH", from, tensor)],
    targets: [portOf("NORTH", to, tensor)],
    layoutOptions: { "elk.layered.priority.straightness": isMain(links[i]) ? "10" : "1" },
  }));
  return { id: "root", children: nodes, edges, layoutOptions: { ...options, "elk.padding": padding } };
}

/** `header` is missing for a graph's root. */
export async function layoutOf(job: Job, block: number, header?: Face): Promise<Layout> {
  const { model, wiring, settings } = job;
  const links = wiring.links.get(block) ?? [];
  const [entering, leaving] = [new Map<Key, number[]>(), new Map<Key, number[]>()];
  for (const { tensor, from, to } of links) {
    if (from !== undefined && !leaving.get(from)?.includes(tensor)) append(leaving, from, tensor);
    if (to !== undefined) append(entering, to, tensor);
  }
  const isShown = (child: number): boolean => child < 0 || settings.arithmetic || !model.data.nodes[child].arithmetic;
  const keys = [...(header ? [] : wiring.ends), ...model.data.blocks[block].children.filter(isShown).map(keyOfChild)];
  const children = await Promise.all(
    keys.map((key) =>
      placedOf(
        job,
        key,
        entering.get(key) ?? [],
        (leaving.get(key) ?? []).sort((a, b) => a - b),
      ),
    ),
  );

  // A layer of border nodes brings a gap of its own.
  const [before, after] = [links.some((link) => !link.from), links.some((link) => !link.to)].map((has) =>
    has ? 2 : margin,
  );
  const [top, left] = settings.horizontal
    ? [before, sizes.header + 4]
    : [(header ? sizes.header - 8 : -margin) + before, margin];
  const arranged = await arrange(
    graphOf(job, children, links, `[top=${top},left=${left},bottom=${after},right=${margin}]`),
  );
  let { width = 0, height = 0 } = arranged;
  children.forEach((child, i) => {
    child.x = arranged.children?.[i].x ?? 0;
    child.y = arranged.children?.[i].y ?? 0;
  });
  if (settings.horizontal) height = Math.max(height, header?.width ?? 0);
  else width = Math.max(width, header?.width ?? 0);

  const layout: Layout = { width, height, children, routes: [], entries: new Map(), exits: new Map() };
  const placed = new Map(children.map((child) => [child.key, child]));
  const arriving = new Map<Placed, Route[]>();
  links.forEach((link, i) => {
    const section = arranged.edges?.[i].sections?.[0];
    if (section === undefined) return;
    const points = [section.startPoint, ...(section.bendPoints ?? []), section.endPoint].map(({ x, y }) => ({ x, y }));
    const [start, end] = [points[0], points[points.length - 1]];
    const [source, target] = [link.from, link.to].map((key) => key && placed.get(key));
    start.y = source ? source.y + source.height : 0;
    if (!source) layout.entries.set(link.tensor, start.x);
    if (!target) layout.exits.set(link.tensor, end.x);
    if (!target) end.y = height;
    const route = { ...link, points };
    if (target && !target.inner) append(arriving, target, route);
    layout.routes.push(route);
  });
  for (const [box, routes] of arriving) spread(routes, box);
  return layout;
}
