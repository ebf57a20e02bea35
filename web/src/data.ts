// What the program puts into the page: see src/assay/view/document_json.cpp. Numbers index the model's tables.
import type { Change } from "./report_types";

export type Pairs = [string, string][];

export interface TypeData {
  text: string;
  dtype?: string;
  shape?: string[];
}

export interface TensorData {
  name: string;
  type: number;
  role?: "weight" | "constant";
  elements?: string;
  /** The Constant node that makes it, which is not drawn. */
  node?: string;
  bytes?: number;
  properties?: [number, number][];
}

export interface AttributeData {
  name: string;
  kind: string;
  text: string;
  graphs?: number[];
  tensor?: number;
}

export interface NodeData {
  label: string;
  op: string;
  /** One that is left out is -1. */
  inputs: number[];
  outputs: number[];
  captured?: number[];
  attributes?: AttributeData[];
  manual?: number;
  function?: number;
  source?: { module: string; file: number; line: number };
  flops?: number;
  parameters?: number;
  arithmetic?: boolean;
  properties?: [number, number][];
}

export interface BlockData {
  name: string;
  kind: string;
  path: string;
  /** A node's index, or the complement of a block's. */
  children: number[];
  copy: number;
  copies: number;
  /** The attributes, if it is a call of a function. */
  call?: Pairs;
}

export interface GraphData {
  name: string;
  inputs: number[];
  outputs: number[];
  root: number;
  owner: number;
  properties: Pairs;
}

export interface ManualEntry {
  name: string;
  kind: string;
  text: string;
}

export interface Manual {
  since: number;
  text: string;
  inputs: ManualEntry[];
  outputs: ManualEntry[];
  attributes: ManualEntry[];
  types: ManualEntry[];
}

export interface ModelData {
  name: string;
  facts: Pairs;
  metadata: Pairs;
  notes: unknown[];
  graphs: GraphData[];
  blocks: BlockData[];
  manuals: Manual[];
  nodes: NodeData[];
  tensors: TensorData[];
  types: TypeData[];
  strings: string[];
}

export interface PageData {
  served: boolean;
  /** One for each model, if the page is saved or has reports. Else the program gives them on request. */
  digests?: string[];
  changes: Change[];
  overlays: { name: string; report: unknown }[];
  models: ModelData[];
}

// Control characters other than line breaks and tabs, those that turn text round, and what XML cannot hold.
const hidden = /(?![\n\t])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069\ufffe\uffff]/gu;

function spelt(character: string): string {
  const code = character.charCodeAt(0).toString(16);
  return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code}`;
}

/** Parses JSON, and spells out in its strings the characters that cannot be shown. */
export function parse(json: string): unknown {
  const isPlain = !/\\[bfr]|\\u(?!003c)/.test(json) && json.search(hidden) < 0;
  if (isPlain) return JSON.parse(json);
  return JSON.parse(json, (_, value: unknown) =>
    typeof value === "string" ? value.replaceAll("\r\n", "\n").replace(hidden, spelt) : value,
  );
}

export const page = parse(document.getElementById("data")?.textContent ?? "") as PageData;
