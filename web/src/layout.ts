// Lays out each open block by itself, from the innermost outwards, so that the work grows only linearly with a model.
// Here the flow always runs along y. For a horizontal picture the sizes go in transposed, and scene.ts turns them back.
import { captionOf, faceOf, sizes, type Face } from "./face";
import { layered } from "./layered";
import type { Link, Wiring } from "./links";
import { append, indexOf, keyOfChild, type Key, type Model } from "./model";
import { inRows } from "./rows";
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

/** What a box takes together with its captions. */
export type Room = Pick<Placed, "key" | "width" | "height" | "entries" | "exits">;

export type Padding = Record<"top" | "left" | "bottom" | "right", number>;

/** A corner for each room, and a path for each link. */
export interface Arranged extends Pick<Rect, "width" | "height"> {
  corners: Point[];
  paths: Point[][];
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
const mostExitsApart = 24;
const mostForLibrary = 800;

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
  const apart = settings.horizontal || captioned.length < 2 ? 18 : widest + 14;
  const step = leaving.length > mostExitsApart ? 0 : apart;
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
  const rooms = children.map((child) => ({ ...child, ...roomOf(job, child) }));
  const isHuge = Math.max(rooms.length, links.length) > mostForLibrary;
  const arranged = await (isHuge ? inRows : layered)(rooms, links, { top, left, bottom: after, right: margin });
  let { width, height } = arranged;
  children.forEach((child, i) => {
    child.x = arranged.corners[i].x;
    child.y = arranged.corners[i].y;
  });
  if (settings.horizontal) height = Math.max(height, header?.width ?? 0);
  else width = Math.max(width, header?.width ?? 0);

  const layout: Layout = { width, height, children, routes: [], entries: new Map(), exits: new Map() };
  const placed = new Map(children.map((child) => [child.key, child]));
  const arriving = new Map<Placed, Route[]>();
  links.forEach((link, i) => {
    const points = arranged.paths[i];
    if (points.length === 0) return;
    const [start, end] = [points[0], points[points.length - 1]];
    const [source, target] = [link.from, link.to].map((key) => key && placed.get(key));
    start.y = source ? source.y + source.height : 0;
    if (!source) layout.entries.set(link.tensor, start.x);
    if (!target) layout.exits.set(link.tensor, end.x);
    if (!target) end.y = height;
    const route = { ...link, points };
    if (target && !target.inner && !isHuge) append(arriving, target, route);
    layout.routes.push(route);
  });
  for (const [box, routes] of arriving) spread(routes, box);
  return layout;
}
