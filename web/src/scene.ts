import type { Face } from "./face";
import { layoutOf, type Job, type Layout, type Point, type Rect } from "./layout";
import type { Link } from "./links";
import type { Key } from "./model";

export interface Box extends Rect {
  key: Key;
  face: Face;
  isOpen: boolean;
  depth: number;
}

export interface Wire extends Link, Rect {
  path: string;
  /** Empty where it runs on into another block. */
  head: string;
}

export interface Caption extends Point {
  tensor: number;
}

/** All that is drawn of one graph, where it lies. Outer boxes come first. */
export interface Scene extends Rect {
  boxes: Map<Key, Box>;
  wires: Wire[];
  captions: Caption[];
}

const cornerRadius = 8;
const headLength = 6;

const at = ({ x, y }: Point): string => `${Math.round(x * 10) / 10} ${Math.round(y * 10) / 10}`;
const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);

function toward(from: Point, to: Point, length: number): Point {
  const share = length / (distance(from, to) || 1);
  return { x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share };
}

function pathThrough(points: Point[]): string {
  const corners = points.slice(1, -1).map((corner, i) => {
    const [before, after] = [points[i], points[i + 2]];
    const radius = Math.min(cornerRadius, distance(before, corner) / 2, distance(corner, after) / 2);
    return `L${at(toward(corner, before, radius))}Q${at(corner)} ${at(toward(corner, after, radius))}`;
  });
  return `M${at(points[0])}${corners.join("")}L${at(points[points.length - 1])}`;
}

function headAt(tip: Point, from: Point): string {
  const base = toward(tip, from, headLength);
  const side = { x: (tip.y - base.y) * 0.55, y: (base.x - tip.x) * 0.55 };
  return `M${at(tip)}L${at({ x: base.x + side.x, y: base.y + side.y })}L${at({ x: base.x - side.x, y: base.y - side.y })}Z`;
}

function boundsOf(points: Point[]): Rect {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, width: Math.max(...xs) - x, height: Math.max(...ys) - y };
}

export function overlaps(a: Rect, b: Rect): boolean {
  return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
}

export const middleOf = ({ x, y, width, height }: Rect): Point => ({ x: x + width / 2, y: y + height / 2 });

export async function sceneOf(job: Job, root: number): Promise<Scene> {
  const { horizontal } = job.settings;
  const turned = (x: number, y: number): Point => (horizontal ? { x: y, y: x } : { x, y });
  const sized = ({ width, height }: Pick<Rect, "width" | "height">): Pick<Rect, "width" | "height"> =>
    horizontal ? { width: height, height: width } : { width, height };
  const whole = await layoutOf(job, root);
  const scene: Scene = { x: 0, y: 0, ...sized(whole), boxes: new Map(), wires: [], captions: [] };

  const add = (layout: Layout, left: number, top: number, depth: number): void => {
    for (const child of layout.children) {
      const { key, face, inner } = child;
      const [x, y] = [left + child.x, top + child.y];
      scene.boxes.set(key, { key, face, depth, isOpen: inner !== undefined, ...turned(x, y), ...sized(child) });
      if (inner) add(inner, x, y, depth + 1);
      for (const tensor of child.captioned) {
        const exit = turned(x + (child.exits.get(tensor) ?? 0), y + child.height);
        scene.captions.push({ tensor, x: exit.x + (horizontal ? 7 : 6), y: exit.y + (horizontal ? -5 : 16) });
      }
    }
    for (const { points: local, ...link } of layout.routes) {
      const points = local.map(({ x, y }) => turned(left + x, top + y));
      const [from, tip] = points.slice(-2);
      const hasHead = link.to !== undefined && !scene.boxes.get(link.to)?.isOpen;
      if (hasHead) points[points.length - 1] = toward(tip, from, headLength - 1);
      scene.wires.push({
        ...link,
        ...boundsOf(points),
        path: pathThrough(points),
        head: hasHead ? headAt(tip, from) : "",
      });
    }
  };
  add(whole, 0, 0, 0);
  return scene;
}
