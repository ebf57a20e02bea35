import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Pane } from "./pane";
import { Outline } from "./picture";

/** The whole graph. A long one is squeezed along its length, so that its width still shows. */
export function Minimap({ pane }: { pane: Pane }): VNode | null {
  const scene = pane.scene.value;
  const room = pane.size.value;
  const [long, wide] = [Math.max(1, scene?.height ?? 1), Math.max(1, scene?.width ?? 1)];
  const scale = Math.min(
    Math.min(long > wide ? 130 : 280, room.width / 3) / wide,
    Math.min(240, room.height / 3) / long,
  );
  const [width, height] = [Math.max(44, wide * scale), Math.max(44, long * scale)];
  const outline = useMemo(() => scene && <Outline pane={pane} scene={scene} />, [scene]);
  if (!scene) return null;
  const seen = pane.window();
  if (seen.x <= 0 && seen.y <= 0 && seen.x + seen.width >= wide && seen.y + seen.height >= long) return null;

  const follow = (event: PointerEvent): void => {
    const map = event.currentTarget as SVGSVGElement;
    if (event.buttons !== 1) return;
    map.setPointerCapture(event.pointerId);
    const box = map.getBoundingClientRect();
    const share = (value: number): number => Math.max(0, Math.min(1, value));
    const [x, y] = [share((event.clientX - box.x) / width) * wide, share((event.clientY - box.y) / height) * long];
    pane.camera.value = { ...pane.camera.value, x, y };
  };
  const [left, top] = [Math.max(0, seen.x), Math.max(0, seen.y)];
  const [right, bottom] = [Math.min(wide, seen.x + seen.width), Math.min(long, seen.y + seen.height)];
  return (
    <div class="minimap">
      <svg
        width={width}
        height={height}
        viewBox={`0 0 ${wide} ${long}`}
        preserveAspectRatio="none"
        onPointerDown={follow}
        onPointerMove={follow}
      >
        {outline}
        <rect class="seen" x={left} y={top} width={Math.max(1, right - left)} height={Math.max(1, bottom - top)} />
      </svg>
    </div>
  );
}
