import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { clipped } from "./format";
import { listenTo } from "./gestures";
import type { Rect } from "./layout";
import { Minimap } from "./minimap";
import type { Pane } from "./pane";
import { Outline, Picture } from "./picture";
import { overlaps } from "./scene";
import { attempt, panes, showGraph } from "./state";

const mostBoxes = 900;

/** A window that holds the one given, and changes only when that has moved far. */
function around({ x, y, width, height }: Rect): Rect {
  const step = 2 ** Math.ceil(Math.log2(Math.max(width, height) / 4));
  const [left, top] = [x, y].map((value) => (Math.floor(value / step) - 1) * step);
  return {
    x: left,
    y: top,
    width: (Math.ceil(width / step) + 3) * step,
    height: (Math.ceil(height / step) + 3) * step,
  };
}

function Viewport({ pane }: { pane: Pane }): VNode {
  const scene = pane.scene.value;
  const seen = pane.window();
  const { zoom } = pane.camera.value;
  const window = around(seen);
  const content = useMemo(() => {
    if (!scene) return undefined;
    const isFar = zoom < 0.3 && [...scene.boxes.values()].filter((box) => overlaps(box, window)).length > mostBoxes;
    return isFar || zoom < 0.06 ? (
      <Outline pane={pane} scene={scene} />
    ) : (
      <Picture pane={pane} scene={scene} window={window} />
    );
  }, [scene, window.x, window.y, window.width, window.height, zoom < 0.3, zoom < 0.06]);
  return (
    <g class="viewport" transform={`scale(${zoom}) translate(${-seen.x} ${-seen.y})`}>
      {content}
    </g>
  );
}

function Trail({ pane }: { pane: Pane }): VNode | null {
  const { model } = pane;
  const trail = [pane.graph.value];
  while (trail[0] !== 0) {
    const { owner } = model.data.graphs[trail[0]];
    trail.unshift(owner < 0 ? 0 : model.graphOf(`n${owner}`));
  }
  const nameOf = (graph: number): string => {
    const { name, owner } = model.data.graphs[graph];
    if (graph === 0) return `${panes.length > 1 ? `${"AB"[panes.indexOf(pane)]}: ` : ""}${model.data.name}`;
    return owner < 0 ? name : `${model.data.nodes[owner].label} · ${name}`;
  };
  const { owner: holder } = model.data.graphs[pane.graph.value];
  const siblings = holder < 0 ? [] : model.graphsIn(holder).filter((graph) => graph !== pane.graph.value);
  if (trail.length === 1 && panes.length === 1) return null;
  return (
    <nav class="trail" aria-label="Graphs">
      {trail.map((graph) => (
        <button onClick={() => attempt(showGraph(pane, graph))}>{clipped(nameOf(graph), 48)}</button>
      ))}
      {siblings.map((graph) => (
        <button class="sibling" onClick={() => attempt(showGraph(pane, graph))}>
          {clipped(model.data.graphs[graph].name, 24)}
        </button>
      ))}
    </nav>
  );
}

export function Stage({ pane }: { pane: Pane }): VNode {
  const svg = useRef<SVGSVGElement>(null);
  useLayoutEffect(() => {
    const element = svg.current;
    if (!element) return;
    const measure = (): void => {
      const { width, height } = element.getBoundingClientRect();
      const [before, { x, y, zoom }] = [pane.size.value, pane.camera.value];
      pane.size.value = { width, height };
      pane.camera.value = { x, y: y + (height - before.height) / 2 / zoom, zoom };
    };
    measure();
    new ResizeObserver(measure).observe(element);
    listenTo(element, pane);
  }, [pane]);
  return (
    <section class="stage" aria-busy={pane.isBusy.value}>
      <svg ref={svg} class="graph" role="img" aria-label={`The graph of ${pane.model.data.name}`}>
        <Viewport pane={pane} />
      </svg>
      <Trail pane={pane} />
      <Minimap pane={pane} />
      {pane.isBusy.value && <div class="busy">Laying out…</div>}
      {pane.failure.value && (
        <div class="failure" role="alert">
          This graph could not be laid out: {pane.failure.value}
        </div>
      )}
    </section>
  );
}
