#include "assay/serve/serve.h"

#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

Json report_json(const serve::Report& report) {
  Json models = Json::array();
  for (const serve::Summary& model : report.models) {
    models.push_back({{"name", model.name},
                      {"model", model.path.string()},
                      {"spec", model.spec},
                      {"engine", to_json(model.engine)},
                      {"instances", model.instances},
                      {"max_batch", model.max_batch},
                      {"why_unbatched", model.why_unbatched},
                      {"findings", to_json(model.findings)}});
  }
  return {{"url", report.url}, {"models", models}};
}

void print(const serve::Report& report) {
  Terminal out(stdout);
  for (const serve::Summary& model : report.models) {
    out.put(model.name, Style::kBold);
    out.line(text("   {}   {}", title_of(model.engine),
                  batching_text(model.instances, model.max_batch, model.why_unbatched)));
    out.print(model.findings);
  }
  out.put("serving at ").put(report.url, Style::kBold).line("  (Ctrl-C ends it)");
}

}  // namespace

Command serve_command() {
  const auto state = std::make_shared<serve::Options>();
  serve::Options& options = *state;
  Command command{
      .name = "serve",
      .summary = "Serve models over HTTP, in the protocol of KServe and Triton",
      .examples =
          "assay serve model.onnx\n"
          "assay serve encoder.onnx ranker=other/model.onnx --engine openvino --instances 2\n"
          "assay serve model.onnx --host 0.0.0.0 --token-file token.txt --shadow 1%",
      .arguments = {
          {"models", "MODEL", "ONNX files, each named after itself, or NAME=PATH", &options.models},
          {"--engine", "SPEC", "NAME[:key=value,...]; see `assay engines`", &options.engine},
          {"--host", "ADDRESS", "Where to listen; 0.0.0.0 lets other machines in", &options.host},
          {"--port", "N", "0 for any free one", &options.port},
          {"--token-file", "PATH", "Requests must bear this token, or else that in ASSAY_TOKEN", &options.token_file},
          {"--instances", "N", "Workers for each model, which share the cores", &options.instances},
          {"--max-batch", "N", "Samples in one run; 0 for 8, or for 1 on an engine that compiles", &options.max_batch},
          {"--batch-delay", "MS", "How long a request waits for others to fill its batch", &options.batch_delay_ms},
          {"--queue", "N", "Requests that may wait for a model; more get 429", &options.queue},
          {"--queue-timeout", "SECONDS", "A request that waits longer gets 503", &options.queue_seconds},
          {"--max-request", "MIB", "A larger request gets 413", &options.request_mebibytes},
          {"--read-timeout", "SECONDS", "A request that stalls for longer gets 408", &options.read_seconds},
          {"--drain-timeout", "SECONDS", "For the requests under way after SIGTERM", &options.drain_seconds},
          {"--shadow", "SHARE", "Check so many of the answers against the reference: 1%", &options.shadow},
          {"--shadow-folder", "PATH", "Keep the requests whose answers were wrong here", &options.shadow_folder,
           Writes::kResult},
          {"--shape", "SPEC", "Sizes of dynamic axes, for the runs at the start. Repeatable", &options.inputs.shapes},
          {"--range", "SPEC", "Values of the inputs in those runs: ids:0,999. Repeatable", &options.inputs.ranges},
          {"--exit-with-stdin", "", "End when standard input closes", &options.ends_with_input}}};
  command.arguments.append_range(limit_arguments(options.limits));
  command.run = [state](const Output& output) {
    std::mutex mutex;
    const auto started = [&](const serve::Report& report) {
      output.show(report_json(report), [&] { print(report); });
      std::fflush(stdout);
      if (report.is_open_to_others)
        Terminal(stderr)
            .put("warning", Style::kWary)
            .line(": whoever reaches this port can run the models; see --token-file");
    };
    const auto log = [&](const Finding& finding) {
      const std::scoped_lock lock(mutex);
      Terminal(stderr).print(finding);
    };
    const auto gave_up = [] {
      Terminal(stderr).print(Error(Cause::kUnavailable, "some requests were left unanswered", "raise --drain-timeout"));
      remove_all_scratch();
      std::_Exit(kUnfinished);
    };
    serve::serve(*state, {started, log, gave_up});
    return kAllWell;
  };
  return command;
}

}  // namespace assay::cli
