import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { clipped } from "./format";
import { matches, query, type Match } from "./search";
import { attempt, goTo, panes } from "./state";

const portion = 100;

export function SearchBox(): VNode {
  const [at, setAt] = useState(0);
  const found = matches.value;
  const [asked, ask] = useState(portion);
  const listed = Math.max(asked, at + 1);
  const list = useRef<HTMLUListElement>(null);
  useEffect(
    () => list.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" }),
    [at, found],
  );
  const onScroll = (): void => {
    const { scrollTop = 0, clientHeight = 0, scrollHeight = 0 } = list.current ?? {};
    if (scrollTop + 2 * clientHeight > scrollHeight) ask(listed + portion);
  };
  const choose = (match: Match | undefined): void => {
    if (!match) return;
    (document.activeElement as HTMLElement | null)?.blur();
    attempt(goTo(match));
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step !== undefined) {
      event.preventDefault();
      setAt(Math.max(0, Math.min(found.length - 1, at + step)));
    } else if (event.key === "Enter") {
      choose(found.at(at));
    } else if (event.key === "Escape") {
      query.value = "";
      (event.currentTarget as HTMLElement).blur();
    }
  };
  return (
    <div class="search">
      <input
        type="search"
        aria-label="Search"
        placeholder="Search names, operators, shapes"
        spellcheck={false}
        value={query.value}
        onKeyDown={onKeyDown}
        onInput={(event) => {
          query.value = event.currentTarget.value;
          setAt(0);
          ask(portion);
        }}
      />
      {query.value.trim() ? <span class="count">{found.length}</span> : <kbd class="count">/</kbd>}
      {query.value.trim() && (
        <ul
          ref={list}
          onScroll={onScroll}
          role="listbox"
          aria-label="Matches"
          onMouseDown={(event) => event.preventDefault()}
        >
          {found.slice(0, listed).map((match, i) => (
            <li role="option" aria-selected={i === at} onClick={() => choose(match)}>
              <b>
                {panes.length > 1 && `${"AB"[panes.indexOf(match.pane)]}: `}
                {clipped(match.entry.kind, 24)}
              </b>
              <span>{clipped(match.entry.name, 46)}</span>
              <span class="muted">{clipped(match.entry.shape, 26)}</span>
            </li>
          ))}
          {found.length === 0 && <li class="muted">Nothing matches.</li>}
        </ul>
      )}
    </div>
  );
}
