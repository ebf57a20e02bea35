import { signal } from "@preact/signals";

/** What changes the layout. */
export const defaults = {
  horizontal: false,
  arithmetic: false,
  shapes: true,
  weights: true,
  attributes: false,
  names: false,
};

export type Settings = typeof defaults;

export const settings = signal(defaults);

export const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
export const isDark = signal(prefersDark);
