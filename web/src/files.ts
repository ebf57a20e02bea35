// Files that the user gives to the page, and the program behind it.
import { page, parse } from "./data";
import { short } from "./format";
import { firstMeasure, measureId } from "./measures";
import { sectionsOf } from "./reports";
import { notice, sections } from "./state";

const largestDrop = 2 ** 32;
const largestReport = 2 ** 28;

export async function ask(address: string, options?: RequestInit): Promise<string> {
  const response = await fetch(address, options).catch(() => {
    throw new Error("assay does not answer. Start it again with: assay view MODEL");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.text();
}

/** PowerShell's ">" writes UTF-16. */
async function addReport(file: File): Promise<void> {
  if (file.size > largestReport) throw new Error(`${file.name} is past a report's limit of 256 MiB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const text = new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
  let report: unknown;
  try {
    report = parse(text);
  } catch {
    throw new Error(`${file.name} is not valid JSON. A report is what a command prints with --json.`);
  }
  sections.value = [...sections.value, ...sectionsOf(file.name, report)];
  measureId.value ||= firstMeasure();
}

/** Reports are read here. Models go to the program, which answers with the address of their page. */
export async function openFiles(files: File[], isBeside: boolean): Promise<void> {
  notice.value = "";
  if (files.every(({ name }) => /\.json$/i.test(name))) {
    for (const file of files) await addReport(file);
    return;
  }
  if (!page.served) throw new Error("This page is a saved copy. To open another model, run: assay view MODEL");
  const body = new Blob(files);
  if (body.size > largestDrop) throw new Error("At most 4 GiB can be dropped. Open it with: assay view MODEL");
  notice.value = `Opening ${files[0].name} (${short(body.size, "B")})…`;
  const headers = { "Assay-Files": files.map(({ name, size }) => `${encodeURIComponent(name)}:${size}`).join(",") };
  location.assign(await ask(isBeside ? "drop?beside" : "drop", { method: "POST", headers, body }));
}

export function chooseFiles(take: (files: File[]) => void): void {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.addEventListener("change", () => take([...(input.files ?? [])]));
  input.click();
}
