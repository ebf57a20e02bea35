import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Measure } from "./measures";
import { attempt, goTo, panes, selection } from "./state";

const mostColumns = 500;
const [height, margin] = [104, 10];

/** The measure of each node, by its depth in the graph. In a deep one each column shows only its largest. */
export function Chart({ measure }: { measure: Measure }): VNode {
  const pane = panes[measure.side ?? 0];
  const { model } = pane;
  const { dots, deepest, most } = useMemo(() => {
    const depths = model.depths();
    const last = [...depths.values()].reduce((a, b) => Math.max(a, b), 1);
    const best = new Map<number, { node: number; depth: number; value: number }>();
    for (const [node, depth] of depths) {
      const value = measure.ofNode(model, node);
      const column = depths.size > 3 * mostColumns ? Math.floor((depth / last) * mostColumns) : node;
      if (value !== undefined && value > (best.get(column)?.value ?? (measure.hasBar ? -1 : 0)))
        best.set(column, { node, depth, value });
    }
    const all = [...best.values()].sort((a, b) => a.value - b.value);
    return { dots: all, deepest: last, most: all.findLast(({ value }) => Number.isFinite(value))?.value ?? 1 };
  }, [measure]);

  // Errors are linear up to the bar, which stands at half the height, and logarithmic above it.
  const top = Math.max(10, most);
  const shareOf = (value: number): number => {
    if (!measure.hasBar) return value / most;
    return value <= 1 ? value / 2 : 0.5 + Math.min(1, Math.log(value) / Math.log(top)) / 2;
  };
  const yOf = (value: number): number => height - margin - shareOf(value) * (height - 2 * margin);
  const ticks: [number, string][] = measure.hasBar
    ? [
        [0, "exact"],
        [1, "the bar"],
        [top, measure.print(top)],
      ]
    : [
        [0, "0"],
        [most, measure.print(most)],
      ];
  return (
    <figure class="chart" aria-label="By depth">
      <figcaption>
        <b>{measure.title}</b> by depth, 1 to {deepest}
      </figcaption>
      <svg height={height}>
        {ticks.map(([value, label]) => (
          <g class={measure.hasBar && value === 1 ? "tick bar" : "tick"}>
            <line x2="100%" y1={yOf(value)} y2={yOf(value)} />
            <text x="-8" y={yOf(value) + 4}>
              {label}
            </text>
          </g>
        ))}
        {dots.map(({ node, depth, value }) => (
          <circle
            class={[
              measure.hasBar && value > 1 ? "over" : "",
              selection.value?.key === `n${node}` ? "selected" : "",
            ].join(" ")}
            cx={`${(100 * (depth - 0.5)) / deepest}%`}
            cy={yOf(value)}
            r={measure.hasBar && value > 1 ? 5 : 3}
            onClick={() => attempt(goTo({ pane, key: `n${node}` }))}
          >
            <title>{`${model.data.nodes[node].label} (${model.data.nodes[node].op}): ${measure.print(value)}`}</title>
          </circle>
        ))}
      </svg>
    </figure>
  );
}
