import type { Key } from "./model";
import { middleOf, type Box } from "./scene";
import { settings } from "./settings";
import {
  activeFinding,
  attempt,
  findings,
  flip,
  isTracing,
  leaveGraph,
  openAll,
  panes,
  select,
  selection,
  showFinding,
  showsDetails,
  toggle,
  type Place,
} from "./state";

const panStep = 120;
const arrows: Record<string, [number, number] | undefined> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** Along the flow it follows an edge, and across it goes to the nearest box on that side. */
function neighbourOf({ pane, key }: Place, dx: number, dy: number): Box | undefined {
  const { model } = pane;
  const own = pane.boxFor(model.boxOf(key) ?? key);
  if (!own) return undefined;
  const along = settings.value.horizontal ? dx : dy;
  const offset = (box: Box): [number, number] => [middleOf(box).x - middleOf(own).x, middleOf(box).y - middleOf(own).y];
  const linked = model
    .tensorsAt(own.key, along > 0 ? "outputs" : "inputs")
    .flatMap((tensor): Key[] =>
      along > 0
        ? [`o${tensor}`, ...(model.readers.get(tensor) ?? []).map((reader): Key => `n${reader}`)]
        : [model.boxOf(`t${tensor}`) ?? key],
    );
  const beside = (box: Box): boolean =>
    offset(box)[0] * dx + offset(box)[1] * dy > Math.abs(offset(box)[0] * dy + offset(box)[1] * dx);
  const candidates =
    along === 0
      ? [...(pane.scene.value?.boxes.values() ?? [])].filter(beside)
      : linked.map((each) => pane.boxFor(each));
  return candidates
    .filter((box): box is Box => box !== undefined && box !== own && !box.isOpen)
    .sort((a, b) => Math.hypot(...offset(a)) - Math.hypot(...offset(b)))
    .at(0);
}

function move([dx, dy]: [number, number], pans: boolean): void {
  const place = selection.value;
  if (!place || pans) return panes.forEach((pane) => pane.pan(dx * panStep, dy * panStep));
  const next = neighbourOf(place, dx, dy);
  if (!next) return;
  select({ pane: place.pane, key: next.key });
  const before = place.pane.camera.value;
  place.pane.bringIn(next);
  const { x, y, zoom } = place.pane.camera.value;
  for (const pane of panes) if (pane !== place.pane) pane.pan((x - before.x) * zoom, (y - before.y) * zoom);
}

function stepFinding(step: number): void {
  const at = findings.value.findIndex((each) => each === activeFinding.value);
  const next = findings.value.at(((at < 0 && step < 0 ? 0 : at) + step) % findings.value.length);
  if (next) attempt(showFinding(next));
}

function enter(): void {
  const key = panes[0].nearest();
  if (selection.value) attempt(toggle(selection.value));
  else if (key) select({ pane: panes[0], key });
}

function back(): void {
  const pane = selection.value?.pane ?? panes[0];
  const block =
    selection.value &&
    pane.model
      .blocksAround(selection.value.key)
      .slice(1)
      .findLast((each) => pane.scene.value?.boxes.get(`b${each}`)?.isOpen);
  if (block === undefined) return pane.graph.value === 0 ? undefined : attempt(leaveGraph(pane));
  select({ pane, key: `b${block}` });
  attempt(toggle({ pane, key: `b${block}` }));
}

const zoom = (factor: number) => (): void => panes.forEach((pane) => pane.zoomBy(factor));
export const [zoomIn, zoomOut] = [zoom(1.25), zoom(0.8)];
export const fit = (): void => panes.forEach((pane) => pane.fit());
const focusSearch = (): void => document.querySelector<HTMLInputElement>(".search input")?.select();

export const settingKeys = {
  horizontal: "d",
  arithmetic: "s",
  shapes: "l",
  weights: "w",
  attributes: "a",
  names: "m",
} as const;

const actions: Record<string, (() => void) | undefined> = {
  ...Object.fromEntries(
    Object.entries(settingKeys).map(([setting, key]) => [
      key,
      () => attempt(flip(setting as keyof typeof settingKeys)),
    ]),
  ),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  "0": fit,
  "/": focusSearch,
  Enter: enter,
  Backspace: back,
  Escape: () => select(undefined),
  e: () => attempt(openAll(true)),
  c: () => attempt(openAll(false)),
  n: () => stepFinding(1),
  p: () => stepFinding(-1),
  t: () => (isTracing.value = !isTracing.value),
  i: () => (showsDetails.value = !showsDetails.value),
};

export function onKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (panes.length === 0 || target.matches("input[type=search], select")) return;
  if (event.key === "Enter" && target.matches("button, a, summary")) return;
  // The menu prints capitals, and people type them with Shift or Caps Lock too.
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const arrow = arrows[key];
  const action = arrow ? () => move(arrow, event.shiftKey) : actions[key];
  const chosen = hasModifier ? (key === "f" && !event.altKey ? focusSearch : undefined) : action;
  if (!chosen) return;
  event.preventDefault();
  chosen();
}
