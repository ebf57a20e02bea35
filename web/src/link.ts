// The address's fragment holds the view, so that a link restores it.
import { effect } from "@preact/signals";
import { packedReports, restoreReports } from "./dropped_reports";
import { measureId } from "./measures";
import { query } from "./search";
import { defaults, isDark, prefersDark, settings, type Settings } from "./settings";
import {
  activeFinding,
  attempt,
  findings,
  goTo,
  isTracing,
  panes,
  selection,
  showFinding,
  showsDetails,
} from "./state";

const names = Object.keys(defaults) as (keyof Settings)[];

export function fragment(): string {
  const place = selection.value;
  const finding = findings.value.findIndex((each) => each === activeFinding.value);
  const parts: Record<string, string | false | undefined> = {
    show: names.filter((name) => settings.value[name]).join("."),
    colour: measureId.value,
    theme: isDark.value !== prefersDark && (isDark.value ? "dark" : "light"),
    select: place && `${panes.indexOf(place.pane)}${place.key}`,
    finding: finding >= 0 && `${finding}`,
    trace: isTracing.value && "1",
    details: showsDetails.value && "1",
    search: query.value,
  };
  panes.forEach((pane, side) => {
    const { x, y, zoom } = pane.camera.value;
    const { size } = pane.open.value;
    parts[`at${side}`] = [pane.graph.value, Math.round(x), Math.round(y), Number(zoom.toPrecision(3))].join("_");
    parts[`open${side}`] = size === pane.model.data.blocks.length ? "all" : [...pane.open.value].join(".");
  });
  parts.reports = packedReports.value;
  return `#${new URLSearchParams(Object.entries(parts).filter((part): part is [string, string] => Boolean(part[1]))).toString()}`;
}

/** Without a view in the address, the page opens at the first error, or at the graph's start. "#node=NAME" is for people. */
export async function restore(): Promise<void> {
  const parts = new URLSearchParams(location.hash.slice(1));
  const numbers = (name: string, separator: string): number[] =>
    (parts.get(name) ?? "").split(separator).filter(Boolean).map(Number);
  await restoreReports(parts.get("reports") ?? "");
  if (!parts.has("at0")) {
    const key = panes.at(0)?.model.find(parts.get("node") ?? "");
    const first = findings.value.find(({ severity }) => severity === "error") ?? findings.value.at(0);
    await Promise.all(panes.map((pane) => pane.update(() => pane.start())));
    if (key) await goTo({ pane: panes[0], key });
    else if (first && (first.severity === "error" || first.rule === "not-inferred")) await showFinding(first);
    else activeFinding.value = first;
    return;
  }
  const shown = (parts.get("show") ?? "").split(".");
  settings.value = Object.fromEntries(names.map((name) => [name, shown.includes(name)])) as Settings;
  measureId.value = parts.get("colour") ?? "";
  isDark.value = parts.has("theme") ? parts.get("theme") === "dark" : prefersDark;
  isTracing.value = parts.has("trace");
  showsDetails.value = parts.has("details");
  query.value = parts.get("search") ?? "";
  activeFinding.value = findings.value[Number(parts.get("finding") ?? -1)];
  const chosen = parts.get("select") ?? "";
  const [owner, key] = [panes.at(Number(chosen[0])), chosen.slice(1)];
  selection.value = owner?.model.has(key) ? { pane: owner, key } : undefined;
  await Promise.all(
    panes.map((pane, side) => {
      const { blocks, graphs } = pane.model.data;
      const [graph, x, y, zoom] = numbers(`at${side}`, "_");
      pane.graph.value = graph in graphs ? graph : 0;
      pane.open.value = new Set(
        parts.get(`open${side}`) === "all"
          ? blocks.keys()
          : numbers(`open${side}`, ".").filter((block) => block in blocks),
      );
      return pane.update(() => {
        if (!(Number.isFinite(x + y + zoom) && zoom > 0)) return pane.start();
        pane.camera.value = { x, y, zoom };
        pane.pan(0, 0);
      });
    }),
  );
}

/** A page in a notebook has no address of its own. */
export function keepInAddress(): void {
  if (location.protocol === "about:" || panes.length === 0) return;
  let timer = 0;
  effect(() => {
    const now = fragment();
    clearTimeout(timer);
    timer = window.setTimeout(() => history.replaceState(null, "", now), 200);
  });
  addEventListener("hashchange", () => attempt(restore()));
}
