import { batch, signal } from "@preact/signals";
import type { Point, Rect } from "./layout";
import { wiringOf, type Wiring } from "./links";
import { indexOf, type Key, type Model } from "./model";
import { middleOf, sceneOf, type Box, type Scene } from "./scene";
import { settings } from "./settings";

/** The point of the scene that lies in the middle of the pane. */
export interface Camera extends Point {
  zoom: number;
}

const fewNodes = 60;
const fewBoxes = 32;
const border = 24;
const readableZoom = 0.62;

/** A small graph opens whole. Of a large one, only those blocks open that hold much of it, or a list of layers. */
function openAtFirst(model: Model): Set<number> {
  const { blocks, graphs, nodes } = model.data;
  const open = new Set<number>();
  const inner = (block: number): number[] => blocks[block].children.filter((child) => child < 0).map((child) => ~child);
  const size = (block: number): number => model.nodesIn(`b${block}`).length;
  const boxes = (block: number): number =>
    blocks[block].children.filter((child) => child < 0 || !nodes[child].arithmetic).length;
  // T5's "block.0.layer" is itself one of the layers, although it holds a list.
  const isList = (block: number): boolean =>
    !/\.\d+\./.test(blocks[block].name) &&
    inner(block).filter((each) => /\.\d+$/.test(blocks[each].name)).length > 0.7 * boxes(block);
  for (const { root } of graphs) {
    const waiting = inner(root);
    let shown = boxes(root);
    for (const block of waiting) {
      const share = blocks[block].copies > 1 ? 0 : size(block) / size(root);
      const hasRoom = shown + boxes(block) <= fewBoxes;
      if (size(root) > fewNodes && share < 0.8 && !(hasRoom && (share > 0.4 || isList(block)))) continue;
      open.add(block);
      waiting.push(...inner(block));
      shown += boxes(block) - 1;
    }
  }
  return open;
}

/** A merged decoder is little more than one If. It opens at the branch that does the steps, which reads most inputs. */
function graphAtFirst(model: Model): number {
  const { graphs, nodes } = model.data;
  const own = model.nodesIn(`b${graphs[0].root}`);
  if (own.length > 3 || nodes.length < fewNodes) return 0;
  const inputsRead = (graph: number): number =>
    model.tensorsAt(`b${graphs[graph].root}`, "inputs").filter((tensor) => model.producers[tensor] < 0).length;
  const inner = own.flatMap((node) => model.graphsIn(node));
  return inner.toSorted((a, b) => inputsRead(b) - inputsRead(a)).at(0) ?? 0;
}

/** One model on the screen. */
export class Pane {
  readonly model: Model;
  readonly graph = signal(0);
  readonly open = signal<ReadonlySet<number>>(new Set());
  readonly scene = signal<Scene | undefined>(undefined);
  readonly camera = signal<Camera>({ x: 0, y: 0, zoom: 1 });
  readonly size = signal({ width: 1, height: 1 });
  readonly isBusy = signal(true);
  readonly failure = signal("");
  private readonly wirings = new Map<string, Wiring>();
  private latest = 0;

  constructor(model: Model) {
    this.model = model;
    this.open.value = openAtFirst(model);
    this.graph.value = graphAtFirst(model);
  }

  wiring(): Wiring {
    const id = `${this.graph.value} ${settings.value.arithmetic}`;
    const wiring = this.wirings.get(id) ?? wiringOf(this.model, this.graph.value, settings.value.arithmetic);
    this.wirings.set(id, wiring);
    return wiring;
  }

  private blocksAround(key: Key): number[] {
    return this.wiring().homes.get(key) ?? this.model.blocksAround(key);
  }

  /** Lays the graph out again, and aims the camera in the same moment as the picture changes. */
  async update(aim: () => void): Promise<void> {
    const { model, graph } = this;
    const ticket = ++this.latest;
    const wiring = this.wiring();
    this.isBusy.value = true;
    try {
      const job = { model, wiring, open: this.open.value, settings: settings.value };
      const scene = await sceneOf(job, model.data.graphs[graph.value].root);
      if (ticket !== this.latest) return;
      batch(() => {
        this.failure.value = "";
        this.scene.value = scene;
        aim();
      });
    } catch (error) {
      this.failure.value = String(error);
    }
    if (ticket === this.latest) this.isBusy.value = false;
  }

  /** The same, with one box kept where it is on the screen: by default the one nearest to the middle. */
  async updateAround(key = this.nearest()): Promise<void> {
    const corner = (box: Box): Point =>
      settings.value.horizontal ? { x: box.x, y: middleOf(box).y } : { x: middleOf(box).x, y: box.y };
    const before = key && this.boxFor(key);
    await this.update(() => {
      const after = key && this.boxFor(key);
      if (!before || !after) return this.start();
      const { x, y, zoom } = this.camera.value;
      this.camera.value = {
        x: x + corner(after).x - corner(before).x,
        y: y + corner(after).y - corner(before).y,
        zoom,
      };
      this.bringIn(after);
    });
  }

  /** The box itself, or the closed block that holds it. */
  boxFor(key: Key): Box | undefined {
    const boxes = this.scene.value?.boxes;
    const holders =
      this.wiring()
        .homes.get(key)
        ?.map((block): Key => `b${block}`) ?? this.model.holdersOf(key);
    return [...holders, key].map((each) => boxes?.get(each)).findLast(Boolean);
  }

  nearest(): Key | undefined {
    const { x, y } = this.camera.value;
    const away = (box: Box): number => Math.hypot(middleOf(box).x - x, middleOf(box).y - y);
    const boxes = [...(this.scene.value?.boxes.values() ?? [])].filter((box) => !box.isOpen);
    return boxes.length === 0 ? undefined : boxes.reduce((a, b) => (away(b) < away(a) ? b : a)).key;
  }

  /** The part of the scene that is on the screen. */
  window(): Rect {
    const { x, y, zoom } = this.camera.value;
    const [width, height] = [this.size.value.width / zoom, this.size.value.height / zoom];
    return { x: x - width / 2, y: y - height / 2, width, height };
  }

  private zoomToFit({ width, height }: Rect): number {
    const room = this.size.value;
    return Math.max(
      1e-4,
      Math.min(1, (room.width - 2 * border) / (width || 1), (room.height - 2 * border) / (height || 1)),
    );
  }

  fit(): void {
    const scene = this.scene.value;
    if (scene) this.camera.value = { ...middleOf(scene), zoom: this.zoomToFit(scene) };
  }

  /** The whole graph if it can be read so, and else its start. */
  start(): void {
    const scene = this.scene.value;
    this.fit();
    if (!scene || this.camera.value.zoom >= readableZoom) return;
    const { horizontal } = settings.value;
    const zoom = horizontal ? 0.75 : Math.max(readableZoom, this.zoomToFit({ ...scene, height: 0 }));
    const { width, height } = this.size.value;
    // The inputs of a large model may lie far apart, so the camera takes the first of the largest boxes.
    const closed = [...scene.boxes.values()].filter((box) => !box.isOpen);
    const size = (box: Box): number => this.model.nodesIn(box.key).length;
    const largest = closed.reduce((most, box) => Math.max(most, size(box)), 0);
    const first = closed
      .filter((box) => size(box) >= 0.8 * largest)
      .reduce((a, b) => ((horizontal ? b.x < a.x : b.y < a.y) ? b : a));
    const across = middleOf((horizontal ? scene.height * zoom < height : scene.width * zoom < width) ? scene : first);
    this.camera.value = horizontal
      ? { x: Math.max(width / 2 / zoom - border, first.x - width / 4 / zoom), y: across.y, zoom }
      : { x: across.x, y: Math.max(height / 2 / zoom - border, first.y - height / 4 / zoom), zoom };
  }

  /** Moves no further than it must to show the box, or the start of one that is too large. */
  bringIn(box: Rect): void {
    const seen = this.window();
    const { x, y, zoom } = this.camera.value;
    const shift = (start: number, length: number, from: number, room: number): number => {
      if (length + 2 * border > room) return start > from + room || start + length < from ? start - from - border : 0;
      return Math.min(0, start - border - from) + Math.max(0, start + length + border - from - room);
    };
    this.camera.value = {
      x: x + shift(box.x, box.width, seen.x, seen.width),
      y: y + shift(box.y, box.height, seen.y, seen.height),
      zoom,
    };
  }

  /** In pixels. */
  pan(dx: number, dy: number): void {
    const { x, y, zoom } = this.camera.value;
    const { width = 0, height = 0 } = this.scene.value ?? {};
    const seen = this.window();
    const within = (value: number, length: number, slack: number): number =>
      Math.max(-slack, Math.min(length + slack, value));
    this.camera.value = {
      x: within(x + dx / zoom, width, seen.width * 0.45),
      y: within(y + dy / zoom, height, seen.height * 0.45),
      zoom,
    };
  }

  /** About a pixel that is given from the pane's middle. */
  zoomBy(factor: number, about: Point = { x: 0, y: 0 }): void {
    const { x, y, zoom: before } = this.camera.value;
    const least = this.scene.value ? Math.min(0.25, this.zoomToFit(this.scene.value)) : 1;
    const zoom = Math.max(least, Math.min(4, before * factor));
    const shift = 1 / before - 1 / zoom;
    this.camera.value = { x: x + about.x * shift, y: y + about.y * shift, zoom };
  }

  async showGraph(graph: number): Promise<void> {
    this.graph.value = graph;
    await this.update(() => this.start());
  }

  async setOpen(block: number, isOpen: boolean): Promise<void> {
    const open = new Set(this.open.value);
    if (isOpen) open.add(block);
    else open.delete(block);
    this.open.value = open;
    await this.updateAround(this.scene.value?.boxes.has(`b${block}`) ? `b${block}` : undefined);
  }

  /** Opens all that hides these boxes, and goes to the first. */
  async reveal(keys: Key[]): Promise<void> {
    const { model } = this;
    if (keys.length === 0) return;
    const isHere = [...this.wiring().ends.values()].some((ends) => ends.includes(keys[0]));
    const graph = isHere ? -1 : model.graphOf(keys[0]);
    if (graph >= 0) this.graph.value = graph;
    this.open.value = new Set([...this.open.value, ...keys.flatMap((key) => this.blocksAround(key))]);
    if (keys[0][0] === "n" && model.data.nodes[indexOf(keys[0])].arithmetic)
      settings.value = { ...settings.value, arithmetic: true };
    await this.update(() => {
      const box = this.boxFor(keys[0]);
      if (!box) return this.start();
      const zoom = Math.max(this.camera.value.zoom, 1);
      this.camera.value = { ...middleOf(box.isOpen ? { ...box, height: Math.min(box.height, 400) } : box), zoom };
    });
  }
}
