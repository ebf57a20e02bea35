import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { page, parse } from "./data";
import { ask } from "./program";
import { digits } from "./format";
import { Rows } from "./parts";
import type { Pane } from "./pane";
import { panes } from "./state";

interface Summary {
  size: number;
  first: string[];
  statistics?: { min: number; max: number; mean: number; std: number; zeros: number; nans: number; infinities: number };
  histogram?: number[];
}

/** On a square-root scale, so that outliers show. */
function Histogram({ counts, min, max }: { counts: number[]; min: number; max: number }): VNode {
  const most = Math.max(...counts);
  const edge = (bin: number): string => digits(min + ((max - min) * bin) / counts.length);
  return (
    <figure class="histogram">
      <svg viewBox={`0 0 ${counts.length} 60`} preserveAspectRatio="none" role="img" aria-label="Histogram">
        {counts.map((count, i) => {
          const height = count === 0 ? 0 : Math.max(1.5, 60 * Math.sqrt(count / most));
          return (
            <rect x={i + 0.08} y={60 - height} width="0.84" height={height}>
              <title>{`${count} from ${edge(i)} to ${edge(i + 1)}`}</title>
            </rect>
          );
        })}
      </svg>
      <figcaption>
        <span>{digits(min)}</span>
        <span>√count</span>
        <span>{digits(max)}</span>
      </figcaption>
    </figure>
  );
}

/** Asks the program for a stored tensor's values, which it reads only now. */
export function Weights({ pane, tensor }: { pane: Pane; tensor: number }): VNode {
  const [summary, setSummary] = useState<Summary | string>("Reading…");
  const address = `?model=${panes.indexOf(pane)}&tensor=${tensor}`;
  useEffect(() => {
    if (!page.served) return;
    ask(`summary${address}`).then(
      (json) => setSummary(parse(json) as Summary),
      (error: Error) => setSummary(error.message),
    );
  }, [address]);
  if (!page.served) return <p class="muted">This page holds no weights.</p>;
  if (typeof summary === "string") return <p class="muted">{summary}</p>;

  const { size, first, statistics: s, histogram } = summary;
  const name = pane.model.data.tensors[tensor].name.replace(/[^\w.-]+/g, "_");
  const share = (count: number): string => `${count.toLocaleString("en")} (${digits((100 * count) / size, 2)}%)`;
  const odd = Object.entries({ zeros: s?.zeros, NaNs: s?.nans, infinities: s?.infinities }).filter(
    ([, count]) => count,
  );
  return (
    <div class="weights">
      {s && histogram && <Histogram counts={histogram} min={s.min} max={s.max} />}
      {s && size > 1 && (
        <Rows
          pairs={[
            ["mean ± std", `${digits(s.mean)} ± ${digits(s.std)}`],
            ...odd.map(([what, count = 0]): [string, string] => [what, share(count)]),
          ]}
        />
      )}
      <details open={size <= 16}>
        <summary>{first.length < size ? `The first ${first.length} values` : "Values"}</summary>
        <pre>{first.join(", ")}</pre>
      </details>
      <a href={`values${address}`} download={`${name}.npy`}>
        Save as .npy
      </a>
    </div>
  );
}
