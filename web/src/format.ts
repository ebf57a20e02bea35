import type { TypeData } from "./data";

/** With three digits and a decimal prefix: "25.6 M". */
export function short(amount: number, unit = ""): string {
  const step = amount < 999.5 ? 0 : Math.min(5, Math.floor(Math.log10(amount * 1.0005) / 3));
  return `${digits(amount / 1000 ** step)} ${["", "k", "M", "G", "T", "P"][step]}${unit}`.trim();
}

export function digits(value: number, count = 3): string {
  if (!Number.isFinite(value)) return "∞";
  const rounded = Number(value.toPrecision(count));
  return rounded !== 0 && (Math.abs(rounded) < 1e-3 || Math.abs(rounded) >= 1e6)
    ? rounded.toExponential()
    : rounded.toLocaleString("en", { maximumSignificantDigits: count });
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** On one line. The end of a name tells more than its middle. */
export function clipped(text: string, most: number): string {
  const line = text.replace(/[\n\t]/g, " ");
  if (line.length <= most) return line;
  const head = Math.floor(most / 3);
  return `${line.slice(0, head)}…${line.slice(head + 1 - most)}`.toWellFormed();
}

export function shapeOf(type: TypeData): string {
  if (type.dtype === undefined) return type.text;
  if (type.shape === undefined) return "?";
  return type.shape.map((size) => (/[-+/]/.test(size) ? `(${size})` : size)).join("×") || "scalar";
}

const abbreviations: Record<string, string | undefined> = {
  sequence: "seq",
  decoder: "dec",
  encoder: "enc",
  number: "n",
  num: "n",
};

/** "past_decoder_sequence_length" becomes "past_dec_seq". */
function shortSymbol(symbol: string): string {
  const words = symbol.split("_").filter((word, i) => i === 0 || !["size", "length", "len"].includes(word));
  return clipped(words.map((word) => (Object.hasOwn(abbreviations, word) ? abbreviations[word] : word)).join("_"), 14);
}

/** For a label in the graph. It shortens the symbols and keeps every number whole. */
export function shortShapeOf(type: TypeData): string {
  if (type.dtype === undefined || type.shape === undefined) return clipped(shapeOf(type), 36);
  const sizes = type.shape.map((size) => size.replace(/[^\d\s+*/(),-][^\s+*/(),-]*/g, shortSymbol).replaceAll(" ", ""));
  const shape = sizes.map((size) => (size.length > 24 ? "…" : size));
  return shapeOf({ ...type, shape: shape.length > 8 ? [...shape.slice(0, 7), "…"] : shape });
}

export function dtypeOf(type: TypeData): string {
  return (type.dtype ?? "").replace("bfloat", "bf").replace("float", "f").replace("uint", "u").replace("int", "i");
}

export const fontFamily = 'Inter, system-ui, "Segoe UI", Helvetica, Arial, sans-serif';

const ruler = document.createElement("canvas").getContext("2d");
const widths = new Map<string, number>();

/** All digits count as one width, so that blocks which differ only in numbering share a layout. */
export function widthOf(text: string, size: number, weight = 400): number {
  const plain = text.replace(/\d/g, "0");
  const key = `${size} ${weight} ${plain}`;
  let width = widths.get(key);
  if (width === undefined && ruler !== null) {
    ruler.font = `${weight} ${size}px ${fontFamily}`;
    widths.set(key, (width = Math.ceil(ruler.measureText(plain).width)));
  }
  return width ?? plain.length * size * 0.6;
}
