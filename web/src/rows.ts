// A plain layout in linear time, for a block with more edges than the library can take.
import type { Arranged, Padding, Point, Room } from "./layout";
import type { Link } from "./links";
import { append, type Key } from "./model";

const gap = 24;
const rowGap = 60;
const laneGap = 8;

/** The layers of a link's two ends. The block's upper border is layer 0, and its lower one comes after all boxes. */
export function layersOf(links: Link[]): [number, number][] {
  const layers = new Map<Key | undefined, number>([[undefined, 0]]);
  let last = 1;
  // The links come in their readers' order. A box that reads nothing stands just before its first reader.
  for (const { from, to } of links) {
    const known = (to && layers.get(to)) ?? 1;
    const start = layers.get(from) ?? Math.max(1, known - 1);
    const end = to ? Math.max(known, start + 1) : start;
    layers.set(from, start);
    if (to) layers.set(to, end);
    last = Math.max(last, end);
  }
  return links.map(({ from, to }) => [layers.get(from) ?? 0, (to && layers.get(to)) ?? last + 1]);
}

/** Each box stands as near under what it reads as its row allows. An edge that passes a row runs beside all rows. */
export function inRows(rooms: Room[], links: Link[], padding: Padding): Arranged {
  const layers = layersOf(links);
  const boxes = new Map<Key | undefined, Room & Point & { layer: number }>(
    rooms.map((room) => [room.key, { ...room, x: 0, y: 0, layer: 1 }]),
  );
  const read = new Map<Key | undefined, Link[]>();
  links.forEach((link, i) => {
    const [source, target] = [boxes.get(link.from), boxes.get(link.to)];
    if (source) source.layer = layers[i][0];
    if (target) target.layer = layers[i][1];
    if (source) append(read, link.to, link);
  });
  const exitOf = ({ from, tensor, via = tensor }: Link, box = boxes.get(from)): number | undefined =>
    box && box.x + (box.exits.get(via) ?? 0);
  const entryOf = ({ to, tensor }: Link, box = boxes.get(to)): number | undefined =>
    box && box.x + (box.entries.get(tensor) ?? 0);

  const rows = Map.groupBy(boxes.values(), ({ layer }) => layer);
  const bottoms = [padding.top];
  let width = 0;
  for (let layer = 1; rows.has(layer); ++layer) {
    let [right, bottom] = [padding.left - gap, 0];
    for (const box of rows.get(layer) ?? []) {
      const sources = read.get(box.key) ?? [];
      const under = sources.reduce((sum, link) => sum + (exitOf(link) ?? 0), 0) / (sources.length || 1);
      box.x = Math.max(right + gap, under - box.width / 2);
      box.y = bottoms[layer - 1] + rowGap;
      [right, bottom] = [box.x + box.width, Math.max(bottom, box.y + box.height)];
    }
    bottoms.push(bottom);
    width = Math.max(width, right);
  }

  // A tensor crosses a border at one place, and has one lane, however many read it.
  const lanes = new Map<number, number>();
  const crossings = new Map<number, number>();
  const paths = links.map((link, i): Point[] => {
    const tensor = link.via ?? link.tensor;
    const [first, last] = layers[i];
    const isLong = last > first + 1;
    if (isLong && !lanes.has(tensor)) lanes.set(tensor, (width += laneGap));
    const [exit, entry] = [exitOf(link), entryOf(link)];
    const near = crossings.get(tensor) ?? (isLong ? lanes.get(tensor) : (exit ?? entry)) ?? 0;
    if (!link.from || !link.to) crossings.set(tensor, near);
    const [start, end] = [exit ?? near, entry ?? near];
    const lane = (isLong && lanes.get(tensor)) || end;
    const [upper, lower] = [bottoms[first] + rowGap / 2, bottoms[last - 1] + rowGap / 2];
    const turn = (from: number, to: number, y: number): Point[] =>
      from === to ? [] : [from, to].map((x) => ({ x, y }));
    const bends = [...turn(start, lane, upper), ...turn(lane, end, lower)];
    return [{ x: start, y: bottoms[first] }, ...bends, { x: end, y: lower + rowGap / 2 }];
  });
  const height = bottoms[bottoms.length - 1] + rowGap + padding.bottom;
  return { width: width + padding.right, height, corners: [...boxes.values()], paths };
}
