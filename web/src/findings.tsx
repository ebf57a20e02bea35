// The panel on the left: what the reports found, and how two models differ.
import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { wordsFor } from "./changes";
import { page } from "./data";
import { counted } from "./format";
import { HeatMap } from "./heat_map";
import { Some } from "./parts";
import type { Change } from "./report_types";
import type { Finding, Section } from "./reports";
import { activeFinding, attempt, goTo, keysOf, panes, sections, selection, showChange, showFinding } from "./state";

function Evidence({ finding }: { finding: Finding }): VNode {
  const keys = keysOf(finding);
  const pane = panes[finding.side];
  return (
    <div class="evidence">
      {finding.help && <p class="help">{finding.help}</p>}
      {keys.length > 1 && (
        <div class="chips">
          <Some
            items={keys}
            draw={(key) => (
              <button class="chip" onClick={() => attempt(goTo({ pane, key }))}>
                {pane.model.nameOf(key)}
              </button>
            )}
          />
        </div>
      )}
      {keys.length === 0 && finding.nodes.length > 0 && (
        <p class="muted">This model has no node named {finding.nodes[0]}.</p>
      )}
      {finding.map && <HeatMap map={finding.map} />}
      {finding.lines.map(([label, line], i) => (
        <>
          {label !== finding.lines[i - 1]?.[0] && <h4>{label}</h4>}
          <p>{line}</p>
        </>
      ))}
    </div>
  );
}

function FindingItem({ finding }: { finding: Finding }): VNode {
  const isActive = activeFinding.value === finding;
  const item = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (!isActive || window.parent !== window) return;
    // The help first, so that the heading wins if the panel has no room for both.
    for (const part of [".help", "button"]) item.current?.querySelector(part)?.scrollIntoView({ block: "nearest" });
  }, [isActive]);
  return (
    <li ref={item} class={`finding ${finding.severity}`}>
      <button aria-expanded={isActive} onClick={() => attempt(showFinding(finding))}>
        <span class="rule">
          {finding.severity} · {finding.rule}
        </span>
        {finding.message}
      </button>
      {isActive && <Evidence finding={finding} />}
    </li>
  );
}

function Report({ section: { title, verdict, summary, findings, isUnconfirmed } }: { section: Section }): VNode {
  return (
    <section>
      <header>
        <h2>{title}</h2>
        {verdict && (
          <span class="verdict" data-verdict={isUnconfirmed && verdict !== "wrong" ? "unconfirmed" : verdict}>
            {verdict}
          </span>
        )}
        <p>
          {[summary, findings.length > 0 ? counted(findings.length, "finding") : "nothing was found"]
            .filter(Boolean)
            .join(" · ")}
        </p>
        {isUnconfirmed && <p>This report does not identify its model, so it may be about another.</p>}
      </header>
      <ul>
        <Some
          items={findings}
          through={findings.findIndex((each) => each === activeFinding.value)}
          draw={(finding) => <FindingItem finding={finding} />}
        />
      </ul>
    </section>
  );
}

function Changes(): VNode {
  const place = selection.value;
  const isShown = ({ a, b }: Change): boolean =>
    place?.key[0] === "n" && place.pane.model.nameOf(place.key) === (place.pane === panes[0] ? a : b);
  const kinds = Map.groupBy(page.changes, ({ kind }) => kind);
  const listed = page.changes.filter(({ kind }) => kind !== "renamed");
  return (
    <section aria-label="Changes">
      <header>
        <h2>From A to B</h2>
        <p>{[...kinds].map(([kind, { length }]) => `${length} ${kind}`).join(" · ") || "no change"}</p>
      </header>
      <ul>
        <Some
          items={listed}
          draw={(change) => (
            <li class={`finding ${change.kind}`}>
              <button aria-expanded={isShown(change)} onClick={() => attempt(showChange(change))}>
                <span class="rule">{[change.kind, change.op].filter(Boolean).join(" · ")}</span>
                {wordsFor(change)}
              </button>
            </li>
          )}
        />
      </ul>
    </section>
  );
}

export function Findings(): VNode | null {
  if (sections.value.length === 0 && panes.length < 2) return null;
  return (
    <aside class="findings" aria-label="Findings">
      {sections.value.map((section) => (
        <Report section={section} />
      ))}
      {panes.length > 1 && <Changes />}
    </aside>
  );
}
