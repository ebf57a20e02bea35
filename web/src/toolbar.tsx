import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { page } from "./data";
import { savePng, saveSvg } from "./export";
import { chooseFiles, openFiles } from "./files";
import { fit, settingKeys, zoomIn, zoomOut } from "./keyboard";
import { fragment } from "./link";
import { measureId, measures } from "./measures";
import { IconButton } from "./parts";
import { SearchBox } from "./search_box";
import { isDark, settings, type Settings } from "./settings";
import { attempt, flip, notice, openAll, select, showsDetails } from "./state";

const settingTitles: Record<keyof Settings, string> = {
  horizontal: "Left to right",
  arithmetic: "Shape arithmetic",
  shapes: "Shapes on edges",
  weights: "Weights",
  attributes: "Attributes",
  names: "Node names",
};

const otherKeys = [
  ["Follow the edges, or pan", "← ↑ ↓ →"],
  ["Open; close or go back", "Enter ⌫"],
  ["Trace the selection", "T"],
  ["Next, previous finding", "N P"],
  ["Details panel", "I"],
  ["Zoom in, out, to fit", "+ - 0"],
];

function Menu({ title, children }: { title: string; children: ComponentChildren }): VNode {
  const menu = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    const close = ({ target }: Event): void => {
      const stays = menu.current?.contains(target as Node) && !(target as Element).closest("button");
      if (!stays) menu.current?.removeAttribute("open");
    };
    addEventListener("click", close);
    addEventListener("keydown", ({ key }) => key === "Escape" && menu.current?.removeAttribute("open"));
  }, []);
  return (
    <details ref={menu} class="menu">
      <summary>{title}</summary>
      <div>{children}</div>
    </details>
  );
}

async function copyLink(): Promise<void> {
  history.replaceState(null, "", fragment());
  notice.value = "The address bar holds a link to this view.";
  await navigator.clipboard?.writeText(location.href).then(
    () => (notice.value = "A link to this view was copied."),
    () => undefined,
  );
}

export const choose = (isBeside: boolean) => (): void => chooseFiles((files) => attempt(openFiles(files, isBeside)));

export function Toolbar(): VNode {
  const showModel = (): void => {
    select(undefined);
    showsDetails.value = true;
  };
  return (
    <header class="toolbar">
      <span class="brand">assay</span>
      <button class="model" title="The model's properties" onClick={showModel}>
        {page.models.map(({ name }) => name).join("  ↔  ")}
      </button>
      <SearchBox />
      <select
        aria-label="Colour by"
        value={measureId.value}
        onChange={(event) => {
          measureId.value = event.currentTarget.value;
          event.currentTarget.blur();
        }}
      >
        <option value="">Colour by operator</option>
        {measures.value.map(({ id, title }) => (
          <option value={id}>{title}</option>
        ))}
      </select>
      <Menu title="View">
        <button onClick={() => attempt(openAll(true))}>
          Open all blocks<kbd>E</kbd>
        </button>
        <button onClick={() => attempt(openAll(false))}>
          Close all blocks<kbd>C</kbd>
        </button>
        <hr />
        {(Object.keys(settingTitles) as (keyof Settings)[]).map((name) => (
          <label>
            <input type="checkbox" checked={settings.value[name]} onChange={() => attempt(flip(name))} />
            {settingTitles[name]}
            <kbd>{settingKeys[name].toUpperCase()}</kbd>
          </label>
        ))}
        <hr />
        {otherKeys.map(([what, keys]) => (
          <p class="muted">
            {what}
            <kbd>{keys}</kbd>
          </p>
        ))}
      </Menu>
      <Menu title="File">
        <button onClick={choose(false)}>{page.served ? "Open a model or a report…" : "Open a report…"}</button>
        {page.served && <button onClick={choose(true)}>Compare with…</button>}
        <hr />
        <button onClick={saveSvg}>Export SVG</button>
        <button onClick={() => attempt(savePng())}>Export PNG</button>
        {location.protocol !== "about:" && (
          <button onClick={() => attempt(copyLink())}>Copy a link to this view</button>
        )}
      </Menu>
      <span class="tools">
        <IconButton icon="minus" label="Zoom out" onClick={zoomOut} />
        <IconButton icon="plus" label="Zoom in" onClick={zoomIn} />
        <IconButton icon="fit" label="Fit" onClick={fit} />
        <IconButton icon="moon" label="Light or dark" onClick={() => (isDark.value = !isDark.value)} />
        <IconButton icon="panel" label="Details" onClick={() => (showsDetails.value = !showsDetails.value)} />
      </span>
    </header>
  );
}
