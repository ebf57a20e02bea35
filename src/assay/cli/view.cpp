#include "assay/view/view.h"

#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

Datum view_report(const view::Report& report) {
  return record(
      "ViewReport", "It is printed when the page is served, or its file is written.",
      {{"url", report.url, "Where it is served, or empty"}, {"written", report.written, "The file of `-o`, or empty"}});
}

}  // namespace

Command view_command() {
  struct State {
    view::Options options;
    std::string port;
  };
  const auto state = std::make_shared<State>();
  view::Options& options = state->options;
  Command command{
      .name = "view",
      .summary = "Show a model in the browser, with what a report found in it, or beside another",
      .examples =
          "assay view model.onnx\nassay view model.onnx report.json\nassay view model.onnx optimized.onnx\n"
          "assay view model.onnx -o graph.svg",
      .arguments = {
          {"model?", "MODEL", "An ONNX file. Without one, drop it on the page", &options.model, Role::kModel},
          {"other?", "OTHER", "A second model to show beside it, or a JSON report", &options.other, Role::kModel},
          {"--report", "PATH", "Lay this JSON report of any command over the graph. Repeatable", &options.reports},
          {"--shape", "SPEC", "Sizes of dynamic axes: batch=4, or x:1x3x224x224. Repeatable", &options.shapes,
           Role::kShapes},
          {"-o,--output", "PATH", "Write .html, .dot, .svg or .png, and serve nothing", &options.output, Role::kReport},
          {"--host", "ADDRESS", "Where to listen; 0.0.0.0 lets other machines in", &options.host},
          {"--port", "N", "By default 8080 or the next free one; 0 for any", &state->port},
          {"--no-browser", "", "Only print the address", &options.has_no_browser},
          {"--exit-with-stdin", "", "End when standard input closes", &options.ends_with_input, Role::kShellOnly}}};
  command.reports = [] { return std::vector{view_report({})}; };
  command.run = [state](const Output& output) {
    if (!state->port.empty()) {
      const std::optional<uint64_t> port = parse_unsigned(state->port);
      if (!port || *port > UINT16_MAX) bad_input("--port: \"{}\" is not a number from 0 to 65535", state->port);
      state->options.port = *port;
    }
    view::view(state->options, [&](const view::Report& report) {
      output.show(view_report(report).json(), [&] {
        Terminal out(stdout);
        if (report.url.empty()) {
          out.line("wrote " + report.written.string());
        } else {
          out.put("serving at ").put(report.url, Style::kBold).line("  (Ctrl-C ends it)");
        }
      });
      std::fflush(stdout);
      if (report.is_open_to_others)
        Terminal(stderr)
            .put("warning", Style::kWary)
            .line(": whoever reaches this port can read the model and its weights");
    });
    return kAllWell;
  };
  return command;
}

}  // namespace assay::cli
