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
  /** The graph's inputs and outputs that lie in a closed block. They stand on its two sides. */
  beside?: { before: Placed[]; after: Placed[] };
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
const mostBeside = 8;
const [sideGap, stackGap] = [26, 4];

const widest = (boxes: Placed[] = []): number => Math.max(0, ...boxes.map(({ width }) => width + sideGap));
const stacked = (boxes: Placed[]): number => boxes.reduce((sum, { height }) => sum + height + stackGap, -stackGap);

function withCaptions(job: Job, { captioned, exits, width, height }: Placed): { width: number; height: number } {
  if (captioned.length === 0) return { width, height };
  const widths = captioned.map((tensor) => captionOf(job.model, tensor).width);
  if (job.settings.horizontal) return { width, height: height + Math.max(...widths) };
  return {
    width: Math.max(width, ...captioned.map((tensor, i) => (exits.get(tensor) ?? 0) + widths[i])),
    height: height + 14,
  };
}

function roomOf(job: Job, box: Placed): Room {
  const { width, height } = withCaptions(job, box);
  const inset = widest(box.beside?.before);
  const moved = (places: Map<number, number>): Map<number, number> =>
    new Map([...places].map(([tensor, x]) => [tensor, x + inset]));
  return {
    key: box.key,
    width: inset + Math.max(width, box.width + widest(box.beside?.after)),
    height,
    entries: moved(box.entries),
    exits: moved(box.exits),
  };
}

async function endsBeside(job: Job, block: number): Promise<Placed["beside"]> {
  const keys = [...job.wiring.homes].filter(([, chain]) => chain.includes(block)).map(([key]) => key);
  if (keys.length === 0 || keys.length > 2 * mostBeside) return undefined;
  const boxes = await Promise.all(keys.map((key) => placedOf(job, key, [], [])));
  return { before: boxes.filter(({ key }) => key[0] === "i"), after: boxes.filter(({ key }) => key[0] === "o") };
}

/** Puts the boxes that stand beside a placed one into the layout, each with a straight wire. */
function addBeside(box: Placed, layout: Layout): void {
  for (const [isBefore, ends] of [
    [true, box.beside?.before ?? []],
    [false, box.beside?.after ?? []],
  ] as const) {
    let y = box.y + (box.height - stacked(ends)) / 2;
    for (const end of ends) {
      const near = isBefore ? box.x - sideGap : box.x + box.width;
      const points = [near, near + sideGap].map((x) => ({ x, y: y + end.height / 2 }));
      const [from, to] = isBefore ? [end.key, box.key] : [box.key, end.key];
      layout.children.push({ ...end, x: isBefore ? near - end.width : near + sideGap, y });
      layout.routes.push({ tensor: indexOf(end.key), from, to, points });
      y += end.height + stackGap;
    }
  }
}

/** A closed box has one port for a whole bundle. Of several links that would then lie on each other, one is kept. */
function linksToDraw(job: Job, block: number): Link[] {
  const isOpen = (key?: Key): boolean => key?.[0] === "b" && job.open.has(indexOf(key));
  return (job.wiring.links.get(block) ?? []).flatMap((link) => {
    if (isOpen(link.from)) return [{ ...link, via: undefined }];
    return link.via === undefined || link.to === undefined || isOpen(link.to) ? [link] : [];
  });
}

async function placedOf(job: Job, key: Key, entering: number[], leaving: number[]): Promise<Placed> {
  const { model, settings } = job;
  const face = faceOf(model, key, settings);
  if (key[0] === "b" && job.open.has(indexOf(key))) {
    const inner = await layoutOf(job, indexOf(key), face);
    return { ...inner, x: 0, y: 0, key, face, inner, captioned: [] };
  }
  const captioned = settings.shapes ? leaving.slice(leaving.length > mostCaptions ? -1 : 0) : [];
  const longest = Math.max(0, ...captioned.map((tensor) => captionOf(model, tensor).width));
  const apart = settings.horizontal || captioned.length < 2 ? 18 : longest + 14;
  const step = leaving.length > mostExitsApart ? 0 : apart;
  const [across, along] = settings.horizontal ? [face.height, face.width] : [face.width, face.height];
  const beside = key[0] === "b" ? await endsBeside(job, indexOf(key)) : undefined;
  const height = Math.max(along, stacked(beside?.before ?? []), stacked(beside?.after ?? []));
  const width = Math.max(across, (leaving.length - 1) * step + 24);
  return {
    x: 0,
    y: 0,
    key,
    face,
    width,
    height,
    captioned,
    beside,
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
  const links = linksToDraw(job, block);
  const [entering, leaving] = [new Map<Key, number[]>(), new Map<Key, number[]>()];
  for (const { tensor, from, to, via = tensor } of links) {
    if (from !== undefined && !leaving.get(from)?.includes(via)) append(leaving, from, via);
    if (to !== undefined) append(entering, to, tensor);
  }
  const isShown = (child: number): boolean => child < 0 || settings.arithmetic || !model.data.nodes[child].arithmetic;
  const keys = [
    ...(wiring.ends.get(block) ?? []),
    ...model.data.blocks[block].children.filter(isShown).map(keyOfChild),
  ];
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
  const rooms = children.map((child) => roomOf(job, child));
  const isHuge = Math.max(rooms.length, links.length) > mostForLibrary;
  const arranged = await (isHuge ? inRows : layered)(rooms, links, { top, left, bottom: after, right: margin });
  let { width, height } = arranged;
  children.forEach((child, i) => {
    child.x = arranged.corners[i].x + widest(child.beside?.before);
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
    if (!source) layout.entries.set(link.via ?? link.tensor, start.x);
    if (!target) layout.exits.set(link.tensor, end.x);
    if (!target) end.y = height;
    const route = { ...link, points };
    if (target && !target.inner && !isHuge) append(arriving, target, route);
    layout.routes.push(route);
  });
  for (const [box, routes] of arriving) spread(routes, box);
  for (const box of placed.values()) addBeside(box, layout);
  for (const { tensor, from, via } of wiring.links.get(block) ?? []) {
    if (from === undefined && via !== undefined) layout.entries.set(tensor, layout.entries.get(via) ?? 0);
  }
  return layout;
}
