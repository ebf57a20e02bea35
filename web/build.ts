// Bundles the viewer into one page, and writes that as C++ into the folder that is given.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const here = import.meta.dirname;
const folder = process.argv[2] ?? ".";
const libraries = ["@preact/signals", "@preact/signals-core", "elkjs", "marked", "preact"];

function bundle(entry: string): string {
  const options = { bundle: true, minify: true, write: false, target: "es2022", loader: { ".css": "text" } } as const;
  return buildSync({ ...options, absWorkingDir: here, entryPoints: [entry] }).outputFiles[0].text;
}

function licenseOf(library: string): string {
  const home = join(here, "node_modules", library);
  const file = readdirSync(home).find((name) => name.startsWith("LICENSE"));
  if (file === undefined) throw new Error(`${library} has no licence file`);
  return `==== ${library}\n\n${readFileSync(join(home, file), "utf8")}`;
}

const script = bundle("src/main.tsx").replaceAll("<!--", "\\x3c!--");
const layout = gzipSync(readFileSync(join(here, "node_modules/elkjs/lib/elk-worker.min.js"))).toString("base64");

// Only this script may run, and it can reach no server but its own.
const policy = [
  "default-src 'none'",
  `script-src 'sha256-${createHash("sha256").update(script).digest("base64")}'`,
  "worker-src blob:",
  "style-src 'unsafe-inline'",
  "img-src blob: data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
].join("; ");

const icon = `<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><rect width='16' height='16' rx='4' fill='#3b63d8'/><path d='m4 8.5 3 3 5-7' fill='none' stroke='white' stroke-width='2'/></svg>`;

const head = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>assay</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(icon)}">
<!-- Made by assay (Apache-2.0), with Preact and Marked (MIT) and the Eclipse Layout Kernel (EPL-2.0, whose source is at github.com/kieler/elkjs). -->
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="data">`;
const tail = `</script>
<script type="text/plain" id="layout">${layout}</script>
<script>${script}</script>
</html>
`;

const definition = (name: string, text: string): string =>
  `std::string_view ${name}() { return R"page(${text})page"sv; }`;
const source = [
  "#include <string_view>",
  "using namespace std::literals;",
  "namespace assay::view {",
  definition("html_head", head),
  definition("html_tail", tail),
  "}\n",
];
writeFileSync(join(folder, "viewer.cpp"), source.join("\n"));
writeFileSync(join(folder, "viewer-licenses.txt"), libraries.map(licenseOf).join("\n\n"));
