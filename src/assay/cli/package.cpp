#include "assay/package/package.h"

#include <nlohmann/json.hpp>

#include "assay/cli/bench.h"
#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

Datum needs_record(const package::Needs& needs) {
  return record("Needs", "What one replica takes.",
                {{"cpu_cores", needs.cores, "The cores that it keeps busy"},
                 {"memory_bytes", needs.memory_bytes, "Its memory"},
                 {"start_seconds", needs.start_seconds, "The time to load the model"},
                 {"measured", needs.is_measured, "Whether these were measured on this engine"}});
}

Datum package_report(const package::Report& report) {
  return record("PackageReport", "",
                {{"name", report.name, "Of the model and the service"},
                 {"target", report.target, "From `--for`"},
                 {"written", report.folder, "The folder; empty if the verdict is `wrong`"},
                 {"files", report.files, "What is in it"},
                 {"spec", report.spec, "The engine, as for `--engine`"},
                 {"engine", engine_record(report.engine), "What serves the model"},
                 {"verdict", check_word(report.check), "That of `verify` on the engine"},
                 {"instances", report.instances, "The workers in each replica"},
                 {"max_batch", report.max_batch, "The most samples in one run"},
                 {"why_unbatched", report.why_unbatched, "Why requests are not batched, or empty"},
                 {"needs", needs_record(report.needs), "What a replica takes"},
                 {"steps", report.steps, "The commands that deploy it"},
                 {"findings", finding_list(report.findings), "Those on the engine and on the package"}});
}

void print(const package::Report& report) {
  Terminal out(stdout);
  const package::Needs& needs = report.needs;
  out.put(report.name, Style::kBold)
      .line(text("   {}   outputs: {}", needs.is_measured ? title_of(report.engine) : report.spec,
                 name_of(report.check)));
  out.line(batching_text(report.instances, report.max_batch, report.why_unbatched));
  out.line(text("a replica takes {:.1f} cores and {}, and loads in {} s{}", needs.cores,
                in_short(needs.memory_bytes, "B"), figure_text(needs.start_seconds),
                needs.is_measured ? "" : " (not on this engine)"));
  out.line().print(report.findings);
  if (report.folder.empty())
    return out.print_verdict(Verdict::kWrong, "wrong: nothing was written; --no-verify packs it all the same");
  out.put("wrote ").put(report.folder.string(), Style::kBold).line(": " + join(report.files, ", "));
  out.line("in that folder:");
  for (const std::string& step : report.steps) out.line("  " + step);
}

}  // namespace

Command package_command() {
  const auto state = std::make_shared<package::Options>();
  package::Options& options = *state;
  Command command{
      .name = "package",
      .summary = "Write what Triton, KServe, Kubernetes or Docker needs to serve a model",
      .examples =
          "assay package model.onnx --for triton --engine tensorrt\n"
          "assay package model.onnx --for k8s --advice advice.json --image team/model:1 -o deploy\n"
          "assay package model.onnx --for kserve --storage-uri s3://bucket/models",
      .arguments = {
          {"model", "MODEL", "An ONNX file", &options.model, Role::kModel},
          {"--for", "triton|kserve|k8s|docker", "Where it will run", &options.target},
          {"--engine", "SPEC", "NAME[:key=value,...], by default ort; see `assay engines`", &options.engine,
           Role::kEngine},
          {"--advice", "PATH", "Take the engine and its settings from this JSON of `assay advise`", &options.advice},
          {"-o,--output", "DIR", "By default NAME-TARGET", &options.output, Role::kResult},
          {"--name", "NAME", "Of the model and the service; by default after the file", &options.name},
          {"--instances", "N", "Workers in each replica; 0 for the advice's, or 1", &options.instances},
          {"--max-batch", "N", "Samples in one run; 0 for the advice's, or as `assay serve` has it",
           &options.max_batch},
          {"--image", "NAME", "Of the container image; by default NAME:1", &options.image},
          {"--storage-uri", "URI", "KServe runs Triton on a repository there, and needs no image",
           &options.storage_uri},
          {"--triton-release", "YY.MM", "The release of Triton that will serve it; by default 26.09",
           &options.triton_release},
          {"--min-replicas", "N", "The fewest that the autoscaler keeps", &options.min_replicas},
          {"--max-replicas", "N", "The most that the autoscaler starts", &options.max_replicas},
          {"--device", "PATH", "A device of the node to mount: /dev/npu0. Repeatable", &options.devices},
          {"--resource", "NAME=N", "A device plugin's resource: vendor.com/npu=1. Repeatable", &options.resources},
          {"--no-verify", "", "Do not verify the engine on the model first", &options.skips_verify}}};
  command.arguments.append_range(input_arguments(options.inputs));
  std::erase_if(command.arguments, [](const Argument& argument) { return argument.names == "--samples"; });
  command.arguments.append_range(limit_arguments(options.limits));
  command.reports = [] { return std::vector{package_report({})}; };
  command.run = [state](const Output& output) {
    const package::Report report = package::package(*state);
    output.show(package_report(report).json(), [&] { print(report); });
    if (report.check == bench::Check::kWrong) return kFound;
    return report.check == bench::Check::kIncomplete ? kUnfinished : kAllWell;
  };
  return command;
}

}  // namespace assay::cli
