// Files and folders that the user gives to the page.
import { signal } from "@preact/signals";
import { page } from "./data";
import { addReports, dropped, packed, readReport, type Dropped } from "./dropped_reports";
import { short } from "./format";
import { ask } from "./program";
import { notice } from "./state";

const largestDrop = 2 ** 32;
const mostFiles = 10_000;

/** A file with its path among those that were given together. */
export interface Given {
  path: string;
  file: File;
}

/** What the user is asked before a model opens. */
export const question = signal<{ text: string; answers: [string, () => Promise<void>][] } | undefined>(undefined);

/** A model that waits for its data files, which the next drop may bring. */
let waiting: { model: Given; given: Given[]; isBeside: boolean } | undefined;

/** Hidden files and folders are passed over. */
async function addEntry(entry: FileSystemEntry, found: Given[]): Promise<void> {
  if (entry.name.startsWith(".")) return;
  if (found.length > mostFiles) throw new Error("This folder has over 10,000 files. Drop the model itself.");
  if (entry.isFile) {
    const file = await new Promise<File>((take, fail) => (entry as FileSystemFileEntry).file(take, fail));
    found.push({ path: entry.fullPath.slice(1), file });
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const next = (): Promise<FileSystemEntry[]> => new Promise((take, fail) => reader.readEntries(take, fail));
  for (let entries = await next(); entries.length > 0; entries = await next())
    for (const inner of entries) await addEntry(inner, found);
}

export const asGiven = (files: Iterable<File>): Given[] => [...files].map((file) => ({ path: file.name, file }));

/** It must be called while the event lasts, since the browser then empties the transfer. */
export async function filesIn(transfer: DataTransfer): Promise<Given[]> {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter((entry) => entry !== null);
  if (!entries.some(({ isDirectory }) => isDirectory)) return asGiven(transfer.files);
  const found: Given[] = [];
  for (const entry of entries) await addEntry(entry, found);
  return found;
}

/** Other JSON files, such as a tokeniser, are passed over. */
async function reportsAmong(given: Given[]): Promise<Dropped[]> {
  const read = await Promise.allSettled(
    given.filter(({ path }) => /\.json$/i.test(path)).map(({ file }) => readReport(file)),
  );
  return read
    .flatMap((each) => (each.status === "fulfilled" ? [each.value] : []))
    .filter(({ report }) => typeof (report as { format?: unknown } | null)?.format === "number");
}

/** The program answers with the address of the model's page, or with the data files that it still needs. */
async function send(files: Given[], flags: string[]): Promise<{ address?: string; missing?: string[] }> {
  const body = new Blob(files.map(({ file }) => file));
  if (body.size > largestDrop) throw new Error("At most 4 GiB can be dropped. Open it with: assay view MODEL");
  notice.value = `Opening ${files[0].path} (${short(body.size, "B")})…`;
  const headers = {
    "Assay-Files": files.map(({ path, file }) => `${encodeURIComponent(path)}:${file.size}`).join(","),
  };
  return JSON.parse(await ask(`drop?${flags.join("&")}`, { method: "POST", headers, body })) as object;
}

async function openModel(model: Given, given: Given[], isBeside: boolean, isAnyway = false): Promise<void> {
  question.value = undefined;
  const flags = [...(isBeside ? ["beside"] : []), ...(isAnyway ? ["anyway"] : [])];
  const files = asGiven([model.file]);
  let answer = await send(files, flags);
  const folder = model.path.slice(0, -model.file.name.length);
  for (const location of answer.missing ?? []) {
    const path = location.replace(/^(\.\/)+/, "");
    const found =
      given.find((each) => each.path === folder + path) ?? given.find((each) => each.path === path.replace(/.*\//, ""));
    if (found) files.push({ path, file: found.file });
  }
  if (files.length > 1) answer = await send(files, flags);
  if (answer.address === undefined) {
    notice.value = "";
    waiting = { model, given, isBeside };
    question.value = {
      text: `${model.file.name} keeps its weights in ${answer.missing?.slice(0, 3).join(", ")}. Drop both files together, or drop the data now.`,
      answers: [["Open it without weights", () => openModel(model, given, isBeside, true)]],
    };
    return;
  }
  const reports = await packed([...(isBeside ? dropped : []), ...(await reportsAmong(given))]);
  location.assign(answer.address + (reports && `#${new URLSearchParams({ reports }).toString()}`));
}

export async function openFiles(given: Given[], isBeside: boolean): Promise<void> {
  const earlier = question.value && waiting;
  [notice.value, question.value, waiting] = ["", undefined, undefined];
  if (given.length === 0) throw new Error("There is no file in what was dropped.");
  const models = given.filter(({ path }) => /\.(onnx|onnxtxt|onnxtext)$/i.test(path));
  if (models.length === 0) {
    if (earlier) return openModel(earlier.model, [...earlier.given, ...given], earlier.isBeside);
    if (given.length === 1 && /\.json$/i.test(given[0].path)) return addReports([await readReport(given[0].file)]);
    const reports = await reportsAmong(given);
    if (reports.length > 0) return addReports(reports);
    if (given.length > 1) throw new Error("None of these files is an .onnx model or a report of assay's.");
  }
  if (!page.served) throw new Error("This page is a saved copy. To open another model, run: assay view MODEL");
  if (models.length < 2) return openModel(models.at(0) ?? given[0], given, isBeside);
  question.value = {
    text: "Which model do you want to open?",
    answers: models
      .toSorted((a, b) => a.path.localeCompare(b.path))
      .map((model) => [model.path, () => openModel(model, given, isBeside)]),
  };
}

export function chooseFiles(take: (files: Given[]) => void): void {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.addEventListener("change", () => take(asGiven(input.files ?? [])));
  input.click();
}
