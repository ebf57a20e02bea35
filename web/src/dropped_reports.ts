// Reports that the user gives to the page. They travel in the address, so that a link and a reload keep them.
import { signal } from "@preact/signals";
import { page, parse } from "./data";
import { firstMeasure, measureId } from "./measures";
import { ask } from "./program";
import { sectionsOf } from "./reports";
import { notice, sections, subjectsWith } from "./state";

const largestReport = 2 ** 28;
const longestInAddress = 500_000;

export interface Dropped {
  name: string;
  report: unknown;
}

export const dropped: Dropped[] = [];

/** Those reports as the address holds them. */
export const packedReports = signal("");

/** PowerShell's ">" writes UTF-16. */
export async function readReport(file: File): Promise<Dropped> {
  if (file.size > largestReport) throw new Error(`${file.name} is past a report's limit of 256 MiB.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const text = new TextDecoder({ 0xff: "utf-16le", 0xfe: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
  try {
    return { name: file.name, report: parse(text) };
  } catch {
    throw new Error(`${file.name} is not valid JSON. A report is what a command prints with --json.`);
  }
}

export async function packed(reports: Dropped[]): Promise<string> {
  if (reports.length === 0) return "";
  const stream = new Blob([JSON.stringify(reports)]).stream().pipeThrough(new CompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** Those that are refused are named in a notice, and the others are shown all the same. */
export async function addReports(reports: Dropped[]): Promise<void> {
  if (page.models.length === 0) throw new Error("Open a model first, or drop the report together with its model.");
  page.digests ??= JSON.parse(await ask("digests")) as string[];
  for (const each of reports) {
    try {
      sections.value = [
        ...sections.value,
        ...sectionsOf(each.name || "report", each.report, subjectsWith(page.digests)),
      ];
      dropped.push(each);
    } catch (error) {
      notice.value = (error as Error).message;
    }
  }
  measureId.value ||= firstMeasure();
  const text = await packed(dropped);
  if (text.length <= longestInAddress) packedReports.value = text;
  else notice.value = "This report is too large for the address, so a link or a reload will not have it.";
}

export async function restoreReports(text: string): Promise<void> {
  if (text === "" || dropped.length > 0) return;
  let reports: Dropped[];
  try {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    reports = (parse(await new Response(stream).text()) as Dropped[]).map(({ name, report }) => ({ name, report }));
  } catch {
    notice.value = "The report in this link is damaged. The link may have been cut short.";
    return;
  }
  await addReports(reports);
}
