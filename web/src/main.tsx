import { effect, signal } from "@preact/signals";
import { render, type VNode } from "preact";
import { Chart } from "./chart";
import { page } from "./data";
import { Details } from "./details";
import { filesIn, openFiles, question } from "./files";
import { Findings } from "./findings";
import { onKey } from "./keyboard";
import { keepInAddress, restore } from "./link";
import { measure } from "./measures";
import { IconButton } from "./parts";
import { isDark } from "./settings";
import { Stage } from "./stage";
import { attempt, notice, panes, showsDetails } from "./state";
import style from "./style.css";
import { choose, Toolbar } from "./toolbar";

const isDragging = signal(false);

function Welcome(): VNode {
  return (
    <div class="welcome">
      <h1>assay</h1>
      <p>{page.served ? "Drop an ONNX model here, or the folder that holds it." : "The model could not be read."}</p>
      {page.served && <button onClick={choose(false)}>Open a model…</button>}
    </div>
  );
}

function App(): VNode {
  return (
    <>
      {panes.length > 0 && <Toolbar />}
      <main>
        <Findings />
        <div class="middle">
          <div class="stages">{panes.length > 0 ? panes.map((pane) => <Stage pane={pane} />) : <Welcome />}</div>
          {measure.value && panes.length > 0 && <Chart measure={measure.value} />}
        </div>
        {showsDetails.value && <Details />}
      </main>
      {isDragging.value && (
        <div class="drop" onDragLeave={({ relatedTarget }) => (isDragging.value = relatedTarget !== null)}>
          <div>Open</div>
          {page.served && panes.length > 0 && <div class="beside">Compare with {page.models[0].name}</div>}
        </div>
      )}
      {question.value && (
        <div class="notice question" role="dialog" aria-label="Opening a model">
          <span>{question.value.text}</span>
          <IconButton icon="close" label="Cancel" onClick={() => (question.value = undefined)} />
          <div class="actions">
            {question.value.answers.map(([label, act]) => (
              <button onClick={() => attempt(act())}>{label}</button>
            ))}
          </div>
        </div>
      )}
      {notice.value && (
        <div class="notice" role="alert">
          <span>{notice.value}</span>
          <IconButton icon="close" label="Dismiss" onClick={() => (notice.value = "")} />
        </div>
      )}
    </>
  );
}

addEventListener("keydown", onKey);
addEventListener("dragover", (event) => {
  event.preventDefault();
  isDragging.value = event.dataTransfer?.types.includes("Files") ?? false;
});
addEventListener("drop", (event) => {
  event.preventDefault();
  isDragging.value = false;
  const isBeside = (event.target as Element).matches(".beside");
  if (event.dataTransfer) attempt(filesIn(event.dataTransfer).then((files) => openFiles(files, isBeside)));
});
effect(() => void (document.documentElement.className = isDark.value ? "dark" : ""));

document.title = [...page.models.map(({ name }) => name), "assay"].join(" · ");
document.head.append(Object.assign(document.createElement("style"), { textContent: style }));
render(<App />, document.body.appendChild(Object.assign(document.createElement("div"), { id: "app" })));
attempt(restore().then(keepInAddress));
