import type { Point } from "./layout";
import type { Key } from "./model";
import type { Pane } from "./pane";
import { attempt, panes, select, showsDetails, toggle } from "./state";

const leastDrag = 4;

/** Dragging and the wheel pan, pinching and Ctrl with the wheel zoom, and a click selects. Both panes move together. */
export function listenTo(svg: SVGSVGElement, pane: Pane): void {
  const pointers = new Map<number, Point>();
  let dragged = 0;
  let lastClicked: Key | undefined;
  const fromMiddle = ({ clientX, clientY }: MouseEvent): Point => {
    const { x, y, width, height } = svg.getBoundingClientRect();
    return { x: clientX - x - width / 2, y: clientY - y - height / 2 };
  };

  svg.addEventListener("pointerdown", (event) => {
    if (event.button === 2) return;
    pointers.set(event.pointerId, fromMiddle(event));
    dragged = 0;
  });
  svg.addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const now = fromMiddle(event);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    const apart = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);
    pointers.set(event.pointerId, now);
    dragged += apart(now, before);
    if (dragged > leastDrag) svg.setPointerCapture(event.pointerId);
    for (const each of panes) {
      if (other) each.zoomBy(apart(now, other) / (apart(before, other) || 1), other);
      else each.pan(before.x - now.x, before.y - now.y);
    }
  });
  for (const name of ["pointerup", "pointercancel"] as const)
    addEventListener(name, (event) => pointers.delete(event.pointerId));

  svg.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode === 0 ? 1 : 20));
      const isWide =
        (pane.scene.value?.height ?? 0) < pane.window().height && (pane.scene.value?.width ?? 0) > pane.window().width;
      for (const each of panes) {
        if (event.ctrlKey || event.metaKey)
          each.zoomBy(Math.exp(-Math.max(-25, Math.min(25, dy)) / 100), fromMiddle(event));
        else if (event.shiftKey || isWide) each.pan(dx + dy, 0);
        else each.pan(dx, dy);
      }
    },
    { passive: false },
  );

  // The first of two clicks may have opened the panel, and so moved the picture. The second then lands anywhere.
  const onAnyClick = (event: MouseEvent): void => {
    const key = event.detail === 2 ? lastClicked : undefined;
    lastClicked = undefined;
    if (!key) return;
    event.stopPropagation();
    attempt(toggle({ pane, key }));
  };
  addEventListener("click", onAnyClick, { capture: true });

  svg.addEventListener("click", (event) => {
    if (dragged > leastDrag) return;
    const target = event.target as Element;
    if (svg.querySelector(".outline")) return pane.zoomBy(0.8 / pane.camera.value.zoom, fromMiddle(event));
    if (event.detail === 2) return;
    const key = target.closest<SVGElement>("[data-key]")?.dataset.key as Key | undefined;
    const isToggle = target.closest(".toggle") !== null;
    lastClicked = isToggle ? undefined : key;
    if (key && isToggle) return attempt(toggle({ pane, key }));
    select(key && { pane, key });
    if (key && key[0] !== "b") showsDetails.value = true;
  });
}
