import type { VNode } from "preact";
import { palette } from "./palette";
import type { ErrorMap } from "./report_types";

const mostBins = 64;

function Cells({ rows, height, label }: { rows: string[]; height: number; label: string }): VNode {
  const columns = Math.min(mostBins, rows[0].length);
  const levels = Array.from({ length: 10 }, () => "");
  rows
    .slice(0, mostBins)
    .forEach((row, y) =>
      [...row.slice(0, columns)].forEach((digit, x) => (levels[Number(digit) || 0] += `M${x} ${y}h1v1h-1z`)),
    );
  return (
    <svg
      style={{ height: `${height}px` }}
      viewBox={`0 0 ${columns} ${Math.min(mostBins, rows.length)}`}
      preserveAspectRatio="none"
      shape-rendering="crispEdges"
      role="img"
      aria-label={label}
    >
      {levels.map(
        (path, level) =>
          level > 0 && path && <path d={path} fill={palette.value.marks.error} opacity={0.2 + (0.8 * level) / 9} />,
      )}
    </svg>
  );
}

/** Where in a tensor the wrong values lie: along each axis, and over the last two. */
export function HeatMap({ map: { shape, axes, plane } }: { map: ErrorMap }): VNode {
  const [rows, columns] = shape.slice(-2);
  const hasPlane = plane.length > 1 && columns > 1;
  const side = Math.max(48, Math.min(160, (160 * rows) / columns));
  return (
    <figure class="heat">
      <figcaption>Where in {shape.join("×")} it is wrong</figcaption>
      {axes.map(
        (bins, axis) =>
          bins.length > 1 && (
            <div class="axis">
              <span>axis {axis}</span>
              <Cells rows={[bins]} height={12} label={`Axis ${axis}`} />
              <span>{shape[axis]}</span>
            </div>
          ),
      )}
      {hasPlane && (
        <div class="axis plane">
          <span>
            axis {shape.length - 2} ↓<br />
            axis {shape.length - 1} →
          </span>
          <div style={rows >= columns ? { width: "160px" } : undefined}>
            <Cells rows={plane} height={side} label="The last two axes" />
          </div>
        </div>
      )}
    </figure>
  );
}
