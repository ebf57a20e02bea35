#include "assay/serve/serve.h"

#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

Datum served_model_record(const serve::Summary& model) {
  return record("ServedModel", "A model that is being served.",
                {{"name", model.name, "As in the routes"},
                 {"model", model.path, "The file"},
                 {"spec", model.spec, "The engine, as for `--engine`"},
                 {"engine", engine_record(model.engine), "What runs it"},
                 {"instances", model.instances, "Its workers"},
                 {"max_batch", model.max_batch, "The most samples in one run"},
                 {"why_unbatched", model.why_unbatched, "Why requests are not batched, or empty"},
                 {"findings", finding_list(model.findings), "Those from its start"}});
}

Datum serve_report(const serve::Report& report) {
  return record("ServeReport", "It is printed once, when the models are ready.",
                {{"url", report.url, "Where it listens"},
                 {"models", list_of(report.models, served_model_record), "What it serves"}});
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
          {"--engine", "SPEC", "NAME[:key=value,...]; see `assay engines`", &options.engine, Role::kEngine},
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
           Role::kResult},
          {"--shape", "SPEC", "Sizes of dynamic axes, for the runs at the start. Repeatable", &options.inputs.shapes,
           Role::kShapes},
          {"--range", "SPEC", "Values of the inputs in those runs: ids:0,999. Repeatable", &options.inputs.ranges,
           Role::kRanges},
          {"--exit-with-stdin", "", "End when standard input closes", &options.ends_with_input, Role::kShellOnly}}};
  command.arguments.append_range(limit_arguments(options.limits));
  command.reports = [] { return std::vector{serve_report({})}; };
  command.run = [state](const Output& output) {
    std::mutex mutex;
    const auto started = [&](const serve::Report& report) {
      output.show(serve_report(report).json(), [&] { print(report); });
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
