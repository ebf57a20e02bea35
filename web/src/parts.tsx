// The pieces that the side panels are made of.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Pairs } from "./data";

export function Group({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="group" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Row({ name, hint, children }: { name: string; hint?: string; children: ComponentChildren }): VNode {
  return (
    <div class={name.length > 16 ? "row stacked" : "row"}>
      <span class="name" title={hint}>
        {name}
      </span>
      <div class="value">{children}</div>
    </div>
  );
}

export function Rows({ pairs }: { pairs: Pairs }): VNode {
  return <Some items={pairs} draw={([name, value]) => <Row name={name}>{value}</Row>} />;
}

export function Properties({ title, pairs }: { title: string; pairs: Pairs }): VNode | null {
  return pairs.length === 0 ? null : (
    <Group title={title}>
      <Rows pairs={pairs} />
    </Group>
  );
}

/** A list that may be very long, in portions. It reaches at least to the item at `through`. */
export function Some<T>({
  items,
  draw,
  through = 0,
}: {
  items: T[];
  draw: (item: T, index: number) => ComponentChildren;
  through?: number;
}): VNode {
  const [asked, ask] = useState(60);
  const count = Math.max(asked, through + 1);
  return (
    <>
      {items.slice(0, count).map(draw)}
      {items.length > count && (
        <button class="more" onClick={() => ask(count * 4)}>
          {items.length - count} more…
        </button>
      )}
    </>
  );
}

const icons = {
  close: "m4 4 8 8m0-8-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6m4 0h3.5V6m0 4v3.5H10m-4 0H2.5V10",
  panel: "M2 3h12v10H2zm8 0v10",
  moon: "M13 9.5A5.5 5.5 0 0 1 6.5 3 5.5 5.5 0 1 0 13 9.5z",
};

export function IconButton({
  icon,
  label,
  onClick,
}: {
  icon: keyof typeof icons;
  label: string;
  onClick: () => void;
}): VNode {
  return (
    <button class="icon" aria-label={label} title={label} onClick={onClick}>
      <svg viewBox="0 0 16 16">
        <path d={icons[icon]} />
      </svg>
    </button>
  );
}
