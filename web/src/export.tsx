import { render } from "preact";
import { palette } from "./palette";
import { Picture } from "./picture";
import { notice, panes } from "./state";

const margin = 24;
// Of a canvas, in every browser.
const [longestSide, largestArea] = [32000, 1.2e8];

/** Every pane's whole scene, as it is opened and coloured. */
function drawing(): { svg: Blob; width: number; height: number } {
  let [width, height] = [margin, 0];
  const parts = panes.map((pane) => {
    const scene = pane.scene.value;
    if (!scene) return undefined;
    const left = width;
    width += Math.ceil(scene.width) + margin;
    height = Math.max(height, Math.ceil(scene.height) + 2 * margin);
    return (
      <g transform={`translate(${left} ${margin})`}>
        <Picture pane={pane} scene={scene} window={scene} />
      </g>
    );
  });
  const holder = document.createElement("div");
  render(
    <svg width={width} height={height} viewBox={`0 0 ${width} ${height}`}>
      <rect width={width} height={height} fill={palette.value.ground} />
      {parts}
    </svg>,
    holder,
  );
  const svg = new Blob([new XMLSerializer().serializeToString(holder.children[0])], { type: "image/svg+xml" });
  render(null, holder);
  return { svg, width, height };
}

function save(content: Blob, ending: string): void {
  const download = `${panes[0].model.data.name.replace(/\.[^.]*$/, "")}.${ending}`;
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function saveSvg(): void {
  save(drawing().svg, "svg");
}

export async function savePng(): Promise<void> {
  const { svg, width, height } = drawing();
  const scale = Math.min(2, longestSide / Math.max(width, height), Math.sqrt(largestArea / (width * height)));
  if (scale < 0.4)
    throw new Error("The graph is too large for a PNG that can be read. Close some blocks, or export SVG.");
  const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
  await image.decode();
  const canvas = new OffscreenCanvas(Math.floor(width * scale), Math.floor(height * scale));
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  save(await canvas.convertToBlob(), "png");
  if (scale < 1) notice.value = "The PNG was scaled down to fit. SVG keeps all detail.";
}
