import type { VNode } from "preact";
import { captionOf, sizes } from "./face";
import { fontFamily, widthOf } from "./format";
import type { Rect } from "./layout";
import { looksOf, type Look } from "./looks";
import { append } from "./model";
import { palette, type MarkKind } from "./palette";
import type { Pane } from "./pane";
import { overlaps, type Box, type Scene } from "./scene";

const faint = 0.25;
const signs: Record<MarkKind, string> = {
  error: "✕ ",
  warning: "! ",
  note: "i ",
  added: "+",
  removed: "−",
  changed: "≠ ",
};

function Badges({ box, look }: { box: Box; look: Look }): VNode {
  const colours = palette.value;
  let right = box.width + 6;
  return (
    <>
      {look.marks.map(({ kind, count }) => {
        const text = box.key[0] === "b" || count > 1 ? `${signs[kind]}${count}` : signs[kind].trim();
        const width = Math.max(17, widthOf(text, 10, 700) + 10);
        right -= width + 2;
        return (
          <g class={`mark ${kind}`} transform={`translate(${right} -8)`}>
            <rect width={width} height="17" rx="8.5" fill={colours.marks[kind]} />
            <text x={width / 2} y="12" font-size="10" font-weight="700" text-anchor="middle" fill={colours.onMark}>
              {text}
            </text>
          </g>
        );
      })}
      {look.tag && (
        <text
          class="tag"
          x={box.width / 2 - 8}
          y={box.height + 16}
          font-size={sizes.label}
          font-weight="600"
          text-anchor="end"
          fill={look.marks.at(0)?.kind === "error" ? colours.marks.error : colours.text}
        >
          {look.tag}
        </text>
      )}
    </>
  );
}

function Rings({ box, look, radius }: { box: Box; look: Look; radius: number }): VNode {
  const ring = (gap: number, stroke: string, width: number): VNode => (
    <rect
      x={-gap}
      y={-gap}
      width={box.width + 2 * gap}
      height={box.height + 2 * gap}
      rx={radius + gap}
      fill="none"
      stroke={stroke}
      stroke-width={width}
    />
  );
  return (
    <>
      {look.isMatch && !look.isSelected && ring(2, palette.value.match, 4)}
      {look.isSelected && ring(3, palette.value.accent, 2)}
    </>
  );
}

function BlockTitle({ box }: { box: Box }): VNode {
  const { text, muted, frame } = palette.value;
  const { title, aside } = box.face;

  return (
    <>
      <g class="toggle">
        <rect
          x="4"
          y="4"
          width={box.isOpen ? widthOf(title, sizes.title, 600) + 28 : 24}
          height="22"
          rx="4"
          fill={box.isOpen ? frame[box.depth % 2] : "none"}
          pointer-events="all"
        />
        <path
          d={box.isOpen ? "m12 13.5 4 4 4-4" : "m14 11.5 4 4-4 4"}
          fill="none"
          stroke={muted}
          stroke-width="1.6"
          stroke-linecap="round"
          stroke-linejoin="round"
        />
      </g>
      <text x="28" y="20" font-size={sizes.title} font-weight="600" fill={box.isOpen ? muted : text}>
        {title}
      </text>
      {aside && !box.isOpen && (
        <text class="copy" x={box.width - 12} y="20" font-size={sizes.label} text-anchor="end" fill={muted}>
          {aside}
        </text>
      )}
    </>
  );
}

function Card({ box, look }: { box: Box; look: Look }): VNode {
  const colours = palette.value;
  const { key, face, width, height } = box;
  const [isBlock, isEnd] = [key[0] === "b", key[0] === "i" || key[0] === "o"];
  const radius = isEnd ? 13 : isBlock ? 8 : 6;
  const top = (height - face.height) / 2;
  const isBold = look.marks.some(({ kind }) => kind !== "note") || look.trace === "feeds" || look.trace === "fed";
  return (
    <>
      <Rings box={box} look={look} radius={radius} />
      {isBlock && face.aside && (
        <rect x="3" y="3" width={width} height={height} rx={radius} fill={look.fill} stroke={look.stroke} />
      )}
      <rect
        class="body"
        width={width}
        height={height}
        rx={radius}
        fill={look.fill}
        stroke={look.stroke}
        stroke-width={isBold ? 1.6 : 1}
      />
      {isBlock ? (
        <BlockTitle box={box} />
      ) : (
        <text
          x={width / 2}
          y={top + 17.5}
          font-size={sizes.title}
          font-weight="600"
          text-anchor="middle"
          fill={look.fill === colours.text ? colours.ground : colours.text}
        >
          {face.title}
        </text>
      )}
      {face.rows.map((row, i) => (
        <text
          x={isBlock ? 12 : width / 2}
          y={(isBlock ? 38 : top + 32.5) + i * sizes.line}
          font-size={sizes.row}
          text-anchor={isBlock ? "start" : "middle"}
          fill={colours.muted}
        >
          {row}
        </text>
      ))}
      <Badges box={box} look={look} />
    </>
  );
}

/** With no text, and with one path for each colour, so that a whole large graph is quick to draw. */
export function Outline({ pane, scene }: { pane: Pane; scene: Scene }): VNode {
  const colours = palette.value;
  const looks = looksOf(pane);
  const shapes = new Map<string, string[]>();
  const spots = new Map<string, string[]>();
  for (const box of scene.boxes.values()) {
    const look = looks.ofBox(box);
    const kind = look.marks.find((mark) => mark.kind !== "note")?.kind;
    const spot = kind ? colours.marks[kind] : look.isMatch ? colours.match : undefined;
    if (spot) append(spots, spot, `M${box.x + box.width / 2} ${box.y + box.height / 2}h0.1`);
    if (!box.isOpen) append(shapes, look.stroke, `M${box.x} ${box.y}h${box.width}v${box.height}h${-box.width}z`);
  }
  return (
    <g class="outline">
      <path
        d={[...new Set(scene.wires.map(({ path }) => path))].join("")}
        fill="none"
        stroke={colours.border}
        stroke-width="0.6"
        vector-effect="non-scaling-stroke"
      />
      {[...shapes].map(([fill, paths]) => (
        <path d={paths.join("")} fill={fill} />
      ))}
      {[...spots].map(([stroke, paths]) => (
        <path
          class="spot"
          d={paths.join("")}
          stroke={stroke}
          stroke-width="7"
          vector-effect="non-scaling-stroke"
          stroke-linecap="round"
        />
      ))}
    </g>
  );
}

/** The part of a scene that lies in the window. */
export function Picture({ pane, scene, window }: { pane: Pane; scene: Scene; window: Rect }): VNode {
  const colours = palette.value;
  const looks = looksOf(pane);
  const { model } = pane;
  const boxes = [...scene.boxes.values()]
    .filter((box) => overlaps(box, window))
    .map((box) => ({ box, look: looks.ofBox(box) }));
  const frames = boxes.filter(({ box }) => box.isOpen);
  const wires = scene.wires
    .map((wire, id) => ({ wire, id }))
    .filter(({ wire }) => overlaps(wire, window))
    .map((each) => ({ ...each, state: looks.ofWire(each.wire) }));
  const bright = new Set(wires.filter(({ state }) => state !== "apart").map(({ wire }) => wire.tensor));
  // Thousands of tensors may take one way between two closed blocks.
  const distinct = new Map(wires.map((each) => [`${each.state} ${each.wire.path}`, each]));
  const isLit = (state?: string): number => Number(state !== undefined && state !== "apart");
  const classOf = ({ key, isOpen }: Box, look: Look): string =>
    [
      "box",
      { n: "node", b: isOpen ? "frame" : "block" }[key[0]] ?? "end",
      look.trace,
      look.isSelected && "selected",
      look.isMatch && "match",
    ]
      .filter(Boolean)
      .join(" ");
  return (
    <g font-family={fontFamily}>
      {frames.map(({ box, look }) => (
        <g key={box.key} class={classOf(box, look)} data-key={box.key} transform={`translate(${box.x} ${box.y})`}>
          <Rings box={box} look={look} radius={10} />
          <rect
            width={box.width}
            height={box.height}
            rx="10"
            fill={look.fill}
            stroke={look.stroke}
            stroke-opacity="0.7"
          />
        </g>
      ))}
      {[...distinct.values()]
        .sort((a, b) => isLit(a.state) - isLit(b.state))
        .map(({ wire, id, state }) => {
          const colour =
            state === "selected" ? colours.accent : state && state !== "apart" ? colours[state] : colours.wire;
          return (
            <g
              key={id}
              class={`wire ${state ?? ""}`}
              data-key={`t${wire.tensor}`}
              opacity={state === "apart" ? faint : undefined}
            >
              <path d={wire.path} fill="none" stroke="none" stroke-width="9" pointer-events="stroke" />
              <path class="line" d={wire.path} fill="none" stroke={colour} stroke-width={isLit(state) ? 1.9 : 1.2} />
              {wire.head && <path d={wire.head} fill={colour} />}
            </g>
          );
        })}
      {scene.captions
        .filter((caption) => overlaps({ ...caption, width: 200, height: 0 }, window))
        .map(({ tensor, x, y }) => {
          const { shape, dtype } = captionOf(model, tensor);
          return (
            <text
              key={`t${tensor}`}
              opacity={bright.has(tensor) ? undefined : faint}
              class="caption"
              data-key={`t${tensor}`}
              x={x}
              y={y}
              font-size={sizes.label}
              fill={colours.muted}
            >
              {shape} <tspan fill={colours.wire}>{dtype}</tspan>
            </text>
          );
        })}
      {frames.map(({ box }) => (
        <g key={`h${box.key}`} class="header" data-key={box.key} transform={`translate(${box.x} ${box.y})`}>
          <BlockTitle box={box} />
        </g>
      ))}
      {boxes
        .filter(({ box }) => !box.isOpen)
        .map(({ box, look }) => (
          <g
            key={box.key}
            class={classOf(box, look)}
            data-key={box.key}
            transform={`translate(${box.x} ${box.y})`}
            opacity={look.trace === "apart" ? faint : undefined}
          >
            <title>{model.nameOf(box.key)}</title>
            <Card box={box} look={look} />
          </g>
        ))}
    </g>
  );
}
