import { Lexer, type MarkedToken, type Token } from "marked";
import type { ComponentChildren, VNode } from "preact";
import type { Manual, ManualEntry } from "./data";

/** As elements that we make, so that no HTML gets through. Links stay text, since the page goes nowhere. */
function drawn(tokens: Token[] = []): ComponentChildren {
  return (tokens as MarkedToken[]).map((token) => {
    switch (token.type) {
      case "paragraph":
        return <p>{drawn(token.tokens)}</p>;
      case "heading":
        return <h4>{drawn(token.tokens)}</h4>;
      case "code":
        return <pre>{token.text}</pre>;
      case "table":
        return <pre>{token.raw}</pre>;
      case "codespan":
        return <code>{token.text}</code>;
      case "list":
        return (
          <ul>
            {token.items.map((item) => (
              <li>{drawn(item.tokens)}</li>
            ))}
          </ul>
        );
      case "strong":
        return <b>{drawn(token.tokens)}</b>;
      case "text":
      case "link":
        return token.tokens ? drawn(token.tokens) : token.text;
      case "escape":
        return token.text;
      default:
        return token.raw;
    }
  });
}

const markdown = (text: string): ComponentChildren => drawn(Lexer.lex(text.replace(/^ {1,3}(?=\S)/gm, "")));

function Entries({ title, entries }: { title: string; entries: ManualEntry[] }): VNode | null {
  if (entries.length === 0) return null;
  return (
    <>
      <h4>{title}</h4>
      {entries.map(({ name, kind, text }) => (
        <div class="entry">
          <code>{name}</code> <span class="muted">{kind}</span>
          {markdown(text)}
        </div>
      ))}
    </>
  );
}

export function ManualPage({ manual }: { manual: Manual }): VNode {
  return (
    <div class="manual">
      {markdown(manual.text)}
      <Entries title="Attributes" entries={manual.attributes} />
      <Entries title="Inputs" entries={manual.inputs} />
      <Entries title="Outputs" entries={manual.outputs} />
      <Entries title="Types" entries={manual.types} />
    </div>
  );
}
