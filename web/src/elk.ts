import ELK, { type ELK as Engine, type ElkNode } from "elkjs/lib/elk-api.js";

/** The layout library travels in the page, compressed, and runs in a worker so that the page stays alive. */
async function unpack(): Promise<string> {
  const packed = atob(document.getElementById("layout")?.textContent ?? "");
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < packed.length; ++i) bytes[i] = packed.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const script = await new Response(stream, { headers: { "Content-Type": "text/javascript" } }).blob();
  return URL.createObjectURL(script);
}

const jobsForEachWorker = 12;
const mostWorkers = Math.min(6, navigator.hardwareConcurrency || 1);

const address = unpack();
const start = async (): Promise<Engine> => new ELK({ algorithms: ["layered"], workerUrl: await address });
const workers = [{ engine: start(), jobs: 0 }];
const done = new Map<string, Promise<ElkNode>>();

async function layOut(graph: ElkNode): Promise<ElkNode> {
  if (workers.length < mostWorkers && workers.every(({ jobs }) => jobs >= jobsForEachWorker))
    workers.push({ engine: start(), jobs: 0 });
  const worker = workers.reduce((a, b) => (b.jobs < a.jobs ? b : a));
  ++worker.jobs;
  return (await worker.engine).layout(graph).finally(() => --worker.jobs);
}

/** Equal graphs, as those of repeated blocks are, are laid out once. */
export function arrange(graph: ElkNode): Promise<ElkNode> {
  const key = JSON.stringify(graph);
  const result = done.get(key) ?? layOut(graph);
  done.set(key, result);
  return result;
}
