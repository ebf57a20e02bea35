// The panel on the right: the selected thing, or the model.
import { signal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { wordsFor } from "./changes";
import { page, type Pairs } from "./data";
import { counted, short } from "./format";
import { ManualPage } from "./manual";
import { measures, valueOf } from "./measures";
import { indexOf, type Key } from "./model";
import type { Pane } from "./pane";
import { Group, IconButton, Properties, Row, Rows, Some } from "./parts";
import {
  attempt,
  findings,
  goTo,
  isTracing,
  keysOf,
  panes,
  select,
  selection,
  showFinding,
  showGraph,
  showsDetails,
  toggle,
  type Place,
} from "./state";
import { Weights } from "./weights";

interface Of {
  pane: Pane;
  index: number;
}

const showsManual = signal(false);

function Link({ pane, to, children }: { pane: Pane; to: Key; children?: ComponentChildren }): VNode {
  const go = (): void => (to[0] === "t" ? select({ pane, key: to }) : attempt(goTo({ pane, key: to })));
  return (
    <button class="link" onClick={go}>
      {children ?? pane.model.nameOf(to)}
    </button>
  );
}

function GraphLink({ pane, index }: Of): VNode {
  const { name, root } = pane.model.data.graphs[index];
  return (
    <button class="link" onClick={() => attempt(showGraph(pane, index))}>
      Open {name} ({counted(pane.model.nodesIn(`b${root}`).length, "node")})
    </button>
  );
}

function TensorLine({ pane, index }: Of): VNode {
  if (index < 0) return <span class="muted">left out</span>;
  const { elements } = pane.model.data.tensors[index];
  return (
    <div class="tensor">
      <Link pane={pane} to={`t${index}`} />
      <code>
        {[pane.model.typeOf(index).text, ...(elements ? [elements] : [])]
          .join(" = ")
          .split(/(?<=,)/)
          .map((part) => (
            <>
              {part}
              <wbr />
            </>
          ))}
      </code>
    </div>
  );
}

function Tensors({ pane, title, tensors }: { pane: Pane; title: string; tensors: number[] }): VNode | null {
  if (tensors.length === 0) return null;
  return (
    <Group title={title}>
      <Some items={tensors} draw={(tensor) => <TensorLine pane={pane} index={tensor} />} />
    </Group>
  );
}

/** What the reports and the comparison say of it. */
function Remarks({ pane, key }: Place): VNode {
  const name = pane.model.nameOf(key);
  const own = findings.value.filter((finding) => panes[finding.side] === pane && keysOf(finding).includes(key));
  const changes = key[0] === "n" ? page.changes.filter(({ a, b }) => (pane === panes[0] ? a : b) === name) : [];
  return (
    <>
      {own.map((finding) => (
        <button class={`remark ${finding.severity}`} onClick={() => attempt(showFinding(finding))}>
          {finding.message}
        </button>
      ))}
      {changes.map((change) => (
        <p class={`remark ${change.kind}`}>{wordsFor(change)}</p>
      ))}
    </>
  );
}

function figuresOf({ pane, key }: Place): Pairs {
  return measures.value.flatMap((each): Pairs => {
    const value = valueOf(each, pane.model, key);
    const leader = each.fusedInto?.(pane.model.nameOf(key));
    if (leader) return [[each.title, `fused into ${leader}`]];
    if (each.hasBar)
      return pane === panes[each.side ?? 0]
        ? [[each.title, value === undefined ? "not judged" : each.print(value)]]
        : [];
    return value
      ? [[each.title.replace(/ of .*/, "").replace(/^.(?=[a-z])/, (first) => first.toLowerCase()), each.print(value)]]
      : [];
  });
}

function NodeDetails({ pane, index }: Of): VNode {
  const { model } = pane;
  const node = model.data.nodes[index];
  const manual = model.data.manuals[node.manual ?? -1] as (typeof model.data.manuals)[number] | undefined;
  const { source, attributes = [] } = node;
  const file = source ? model.data.strings[source.file] : "";
  const weights = node.inputs.filter(
    (tensor) => model.data.tensors[tensor]?.role && model.data.tensors[tensor].elements === undefined,
  );
  const metadata = model.pairsOf(node.properties);
  const side = (name: "inputs" | "outputs"): VNode => (
    <Some
      items={node[name]}
      draw={(tensor, place) => (
        <Row name={model.formalName(index, name, place)} hint={manual?.[name][place]?.text}>
          <TensorLine pane={pane} index={tensor} />
        </Row>
      )}
    />
  );
  return (
    <>
      {source?.module && <Row name="module">{source.module}</Row>}
      {file && (
        <Row name="source">
          <span title={file}>
            {file.replace(/^.*-packages[/\\]/, "")}:{source?.line}
          </span>
        </Row>
      )}
      <Rows
        pairs={[
          ...figuresOf({ pane, key: `n${index}` }),
          ...metadata.filter(([name]) => !name.includes(".") && name !== "namespace"),
        ]}
      />
      {node.function !== undefined && (
        <Row name="function">
          <GraphLink pane={pane} index={node.function} />
        </Row>
      )}
      {attributes.length > 0 && (
        <Group title="Attributes">
          {attributes.map(({ name, kind, text, graphs, tensor }) => (
            <Row name={name} hint={manual?.attributes.find((each) => each.name === name)?.text ?? kind}>
              {graphs?.map((graph) => <GraphLink pane={pane} index={graph} />) ??
                (tensor === undefined ? (
                  <code>{text}</code>
                ) : (
                  <Link pane={pane} to={`t${tensor}`}>
                    {text}
                  </Link>
                ))}
            </Row>
          ))}
        </Group>
      )}
      {node.inputs.length > 0 && <Group title="Inputs">{side("inputs")}</Group>}
      <Tensors pane={pane} title="Read by its graphs" tensors={node.captured ?? []} />
      <Group title="Outputs">{side("outputs")}</Group>
      {weights.slice(0, 1).map((tensor) => (
        <Group title={`Values of ${model.formalName(index, "inputs", node.inputs.indexOf(tensor))}`}>
          <Weights pane={pane} tensor={tensor} />
        </Group>
      ))}
      {manual && (
        <details
          class="group"
          open={showsManual.value}
          onToggle={(event) => (showsManual.value = event.currentTarget.open)}
        >
          <summary>Documentation (since opset {manual.since})</summary>
          {showsManual.value && <ManualPage manual={manual} />}
        </details>
      )}
      {metadata.length > 0 && (
        <details class="group">
          <summary>Metadata</summary>
          <Rows pairs={metadata} />
        </details>
      )}
    </>
  );
}

function Census({ pane, index }: Of): VNode {
  const { model } = pane;
  const counts = new Map<string, number>();
  for (const node of model.nodesIn(`b${index}`))
    counts.set(model.data.nodes[node].op, (counts.get(model.data.nodes[node].op) ?? 0) + 1);
  return (
    <Group title="Operators">
      <div class="chips">
        <Some
          items={[...counts].sort((a, b) => b[1] - a[1])}
          draw={([op, count]) => (
            <span class="chip">
              {op} <b>{count}</b>
            </span>
          )}
        />
      </div>
    </Group>
  );
}

function BlockDetails({ pane, index }: Of): VNode {
  const { model } = pane;
  const { kind, copy, copies, call } = model.data.blocks[index];
  const key: Key = `b${index}`;
  const definition = call
    ? model.data.graphs.findIndex(({ name, owner }, i) => i > 0 && owner < 0 && name === kind)
    : -1;
  const flowing = (side: "inputs" | "outputs"): number[] =>
    model.tensorsAt(key, side).filter((tensor) => !model.data.nodes[model.producers[tensor]]?.arithmetic);
  return (
    <>
      <Rows pairs={[["nodes", `${model.nodesIn(key).length}`], ...figuresOf({ pane, key })]} />
      {copies > 1 && (
        <Row name="repeated">
          {copy} of {copies} that are alike
        </Row>
      )}
      {definition > 0 && (
        <Row name="function">
          <GraphLink pane={pane} index={definition} />
        </Row>
      )}
      <Properties title="Attributes" pairs={call ?? []} />
      <Tensors pane={pane} title="Inputs" tensors={flowing("inputs")} />
      <Tensors pane={pane} title="Outputs" tensors={flowing("outputs")} />
      <Census pane={pane} index={index} />
    </>
  );
}

function TensorDetails({ pane, index }: Of): VNode {
  const { model } = pane;
  const { role, elements, bytes, properties, node } = model.data.tensors[index];
  const readers = model.readers.get(index) ?? [];
  return (
    <>
      <Row name="type">
        <code>{model.typeOf(index).text}</code>
      </Row>
      {elements && (
        <Row name="value">
          <code>{elements}</code>
        </Row>
      )}
      {bytes !== undefined && <Row name="size">{short(bytes, "B")}</Row>}
      {node && <Row name="made by">{node} (Constant)</Row>}
      {model.producers[index] >= 0 && (
        <Row name="made by">
          <Link pane={pane} to={`n${model.producers[index]}`} />
        </Row>
      )}
      {readers.length > 0 && (
        <Row name="read by">
          <Some items={readers} draw={(reader) => <Link pane={pane} to={`n${reader}`} />} />
        </Row>
      )}
      <Rows pairs={model.pairsOf(properties)} />
      {role && (
        <Group title="Values">
          <Weights pane={pane} tensor={index} />
        </Group>
      )}
    </>
  );
}

function ModelDetails({ pane }: { pane: Pane }): VNode {
  const { facts, metadata, graphs, tensors } = pane.model.data;
  const graph = graphs[pane.graph.value];
  const functions = [...graphs.keys()].filter((index) => index > 0 && graphs[index].owner < 0);
  const unused = [...tensors.keys()].filter(
    (index) => tensors[index].role === "weight" && !pane.model.readers.has(index),
  );
  return (
    <>
      <Rows pairs={facts} />
      <Tensors pane={pane} title="Inputs" tensors={graph.inputs} />
      <Tensors pane={pane} title="Outputs" tensors={graph.outputs} />
      <Properties title="Metadata" pairs={metadata} />
      <Census pane={pane} index={graph.root} />
      {functions.length > 0 && (
        <Group title="Functions">
          <Some items={functions} draw={(index) => <GraphLink pane={pane} index={index} />} />
        </Group>
      )}
      <Tensors pane={pane} title="Unused weights" tensors={unused} />
      {graph.properties.length > 0 && (
        <details class="group" open={pane.graph.value > 0}>
          <summary>Metadata of the graph</summary>
          <Rows pairs={graph.properties} />
        </details>
      )}
    </>
  );
}

function Heading({ title, name }: { title: string; name: string }): VNode {
  return (
    <header>
      <h2>{title}</h2>
      <IconButton icon="close" label="Close the panel" onClick={() => (showsDetails.value = false)} />
      <p>{name}</p>
    </header>
  );
}

export function Details(): VNode {
  const place = selection.value;
  if (!place) {
    return (
      <aside class="details" aria-label="Details">
        {panes.map((pane, side) => (
          <>
            <Heading title={panes.length > 1 ? `Model ${"AB"[side]}` : "Model"} name={pane.model.data.name} />
            <ModelDetails pane={pane} />
          </>
        ))}
      </aside>
    );
  }
  const { pane, key } = place;
  const { nodes, blocks, tensors } = pane.model.data;
  const index = indexOf(key);
  const Body = { n: NodeDetails, b: BlockDetails }[key[0]] ?? TensorDetails;
  const role =
    { i: "Input", o: "Output" }[key[0]] ??
    { weight: "Weight", constant: "Constant", tensor: "Tensor" }[tensors[index]?.role ?? "tensor"];
  const title = key[0] === "n" ? nodes[index].op : key[0] === "b" ? blocks[index].kind || "Block" : role;
  return (
    <aside class="details" aria-label="Details" key={`${panes.indexOf(pane)}${key}`}>
      <Heading title={title} name={pane.model.nameOf(key)} />
      <div class="actions">
        <button aria-pressed={isTracing.value} onClick={() => (isTracing.value = !isTracing.value)}>
          Trace
        </button>
        {key[0] === "b" && (
          <button onClick={() => attempt(toggle(place))}>
            {pane.open.value.has(index) ? "Close block" : "Open block"}
          </button>
        )}
        {isTracing.value && (
          <span class="legend">
            <i class="feeds" />
            feeds it <i class="fed" />
            it feeds
          </span>
        )}
      </div>
      {Remarks(place)}
      <Body pane={pane} index={index} />
    </aside>
  );
}
