import { computed } from "@preact/signals";
import { isDark } from "./settings";

// The picture's colours are attributes and no CSS, so that any program can draw an exported SVG.

const families: [hue: number, ops: RegExp][] = [
  [220, /Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN/],
  [160, /Normali[sz]|Norm$|LRN/],
  [270, /Relu|[EG]elu|^[CS]?[eE]lu|Sigmoid|Tanh|Soft|Swish|Mish|Clip|Erf/i],
  [190, /Pool|Reduce|ArgM|TopK/],
  [45, /Quantize|Cast/],
  [315, /^(If|Loop|Scan|SequenceMap)$/],
];

/** The hue of an operator's family. Red is kept for what is wrong. */
export const hueOf = (op: string): number | undefined => families.find(([, ops]) => ops.test(op))?.[0];

function hsl(hue: number, saturation: number, lightness: number): string {
  const reach = (saturation / 100) * Math.min(lightness, 100 - lightness);
  const channel = (offset: number): string => {
    const sector = (offset + hue / 30) % 12;
    const level = lightness - reach * Math.max(-1, Math.min(sector - 3, 9 - sector, 1));
    return Math.round(level * 2.55)
      .toString(16)
      .padStart(2, "0");
  };
  return `#${channel(0)}${channel(8)}${channel(4)}`;
}

export interface Paint {
  fill: string;
  stroke: string;
}

const light = {
  ground: "#f7f8fa",
  card: "#ffffff",
  frame: ["#eef0f4", "#f7f8fa"],
  border: "#c6ccd6",
  text: "#1a2030",
  muted: "#5b6578",
  wire: "#8b94a5",
  accent: "#2f5bd7",
  feeds: "#0c8a7a",
  fed: "#c9690a",
  match: "#f2c200",
  onMark: "#ffffff",
  marks: {
    error: "#d42a3b",
    warning: "#b86e00",
    note: "#5b6578",
    added: "#18864b",
    removed: "#d42a3b",
    changed: "#b86e00",
  },
  tint: (hue: number, strength = 0): Paint => ({
    fill: hsl(hue, 85, 95 - 27 * strength),
    stroke: hsl(hue, 48, 70 - 22 * strength),
  }),
};

const dark: typeof light = {
  ground: "#13161c",
  card: "#242933",
  frame: ["#1b1f27", "#14171e"],
  border: "#454d5d",
  text: "#e6e9f0",
  muted: "#a2abbd",
  wire: "#6d778a",
  accent: "#7fa2ff",
  feeds: "#3cc9b5",
  fed: "#f0a04b",
  match: "#b99500",
  onMark: "#13161c",
  marks: {
    error: "#ff6b78",
    warning: "#f0b04b",
    note: "#a2abbd",
    added: "#4ccb86",
    removed: "#ff6b78",
    changed: "#f0b04b",
  },
  tint: (hue, strength = 0) => ({
    fill: hsl(hue, 36 + 30 * strength, 20 + 14 * strength),
    stroke: hsl(hue, 40 + 25 * strength, 42 + 14 * strength),
  }),
};

export type MarkKind = keyof typeof light.marks;
export const palette = computed(() => (isDark.value ? dark : light));
