#include "assay/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "assay/cli/compare.h"
#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"
#include "assay/io/image_file.h"

namespace assay::cli {
namespace {

using compare::Metrics;
using Pair = compare::Report::Pair;

// With more tensors than this, only so many of those that differ get all their figures.
constexpr size_t kMostInFull = 8;
constexpr double kHistogramWidth = 30;

void print_histogram(Terminal& out, const std::vector<compare::Bin>& bins) {
  const auto most = static_cast<double>(std::ranges::max(bins, {}, &compare::Bin::count).count);
  std::string_view label = "errors";
  for (const auto& [low, high, count] : bins) {
    if (count == 0) continue;
    std::string range = text("{:.0e} to {:.0e}", low, high);
    if (low == high) range = low == 0 ? "0" : "not finite";
    const auto width = static_cast<size_t>(std::ceil(kHistogramWidth * static_cast<double>(count) / most));
    out.line(text("  {:10}{:16}{} {}", std::exchange(label, ""), range, std::string(width, '#'), count));
  }
}

void print_metrics(Terminal& out, const Pair& pair, const Metrics& m) {
  for (const auto& [side, s] : {std::pair("A", m.a), {"B", m.b}}) {
    out.line(text("  {:10}mean {:.6g}   std {:.6g}   min {:.6g}   max {:.6g}{}", side, s.mean, s.deviation, s.min,
                  s.max, s.nans > 0 ? text("   {} NaN", s.nans) : ""));
  }
  out.line(text("  absolute  max {:.3g}   mean {:.3g}   std {:.3g}", m.max_abs, m.mean_abs, m.deviation));
  out.line(text("  relative  max {:.3g}   mean {:.3g}", m.max_rel, m.mean_rel));
  out.line(text("  ULPs      max {:.6g}   mean {:.3g}", m.max_ulps, m.mean_ulps));
  out.line(text("  cosine    {:.9f}", m.cosine));
  if (m.top_k) {
    out.line(text("  top-k     the same largest in {:.4g}% of {}; {:.4g}% of the top {} shared", 100 * m.top_k->first,
                  counted(m.top_k->rows, "row"), 100 * m.top_k->overlap, m.top_k->k));
  }
  out.line(text("  outliers  {} ({:.3g}%) past rtol {:g}, atol {:g}", m.outliers, 100 * share_of_outliers(pair),
                pair.tolerance.rtol, pair.tolerance.atol));
  print_histogram(out, m.histogram);
  out.line();
}

void print_pairs(Terminal& out, const std::vector<Pair>& pairs) {
  size_t in_full = 0;
  for (const Pair& pair : pairs) {
    out.put(pair.agrees ? "agrees " : "differs", pair.agrees ? Style::kGood : Style::kBad);
    out.put(pair.name.empty() ? "" : " " + pair.name, Style::kBold).put(text(" {}   {}", pair.a.to_text(), pair.mode));
    if (!pair.metrics || pair.metrics->histogram.empty()) {
      out.line();
    } else if ((pairs.size() <= kMostInFull || !pair.agrees) && ++in_full <= kMostInFull) {
      print_metrics(out.line(), pair, *pair.metrics);
    } else {
      out.line(text("   max error {:.3g}   cosine {:.9f}", pair.metrics->max_abs, pair.metrics->cosine));
    }
  }
}

std::string picture_summary(const compare::Report& report) {
  if (report.verdict == Verdict::kIncomplete) return "incomplete: nothing differs, but this picture cannot tell all";
  if (report.verdict != Verdict::kOk) return "different: " + count_errors(report.findings);
  if (report.expectation.empty())
    return "same: the tensor is of this picture; no flag says how it should have been made";
  return "same: the tensor was made as by " + report.expectation;
}

std::string compare_summary(const compare::Report& report) {
  if (io::is_image_file(report.a)) return picture_summary(report);
  const auto agreeing = std::ranges::count_if(report.pairs, &Pair::agrees);
  return text("{}: {} of {} {}{}", sameness_of(report.verdict), agreeing, counted(std::ssize(report.pairs), "tensor"),
              agreeing == 1 || report.pairs.size() == 1 ? "agrees" : "agree",
              report.verdict == Verdict::kIncomplete ? ", and others were not compared" : "");
}

}  // namespace

Command compare_command() {
  struct State {
    compare::Options options;
    ReportFiles files;
  };
  const auto state = std::make_shared<State>();
  compare::Options& options = state->options;
  Command command{
      .name = "compare",
      .summary = "Say how far the tensors in two files agree, or how one was made from a picture",
      .examples =
          "assay compare expected.npz got.npz\nassay compare expected.npz got.npz --rtol 1e-3 --atol 1e-5\n"
          "assay compare golden/ device/ --model model.onnx\nassay compare photo.jpg input.bin --model model.onnx "
          "--resize letterbox",
      .arguments = {
          {"a", "A", "The expected tensors: a file, or a folder of them. Or a picture", &options.a, Role::kTensors},
          {"b", "B", "The tensors to compare with them", &options.b, Role::kTensors},
          {"--mode", "strict|loose|statistical|auto",
           "The last goes by operator. It is the default with a model, and else loose is", &options.mode},
          {"--rtol", "X", "Your own tolerance, relative to A's values", &options.rtol},
          {"--atol", "X", "Your own absolute tolerance", &options.atol},
          {"--model", "MODEL", "The ONNX file that the tensors come from", &options.model, Role::kModel},
          {"--top-k", "K", "How many of the largest values along the last axis are compared by position",
           &options.top_k},
          {"--ignore-types", "", "Compare the values alone, where their types differ", &options.ignores_types}}};
  command.arguments.append_range(preparing_arguments(options.inputs));
  std::erase_if(command.arguments, [](const Argument& argument) { return argument.names == "--seed"; });
  command.arguments.append_range(report_arguments(state->files, options.accepted));

  command.reports = [] { return std::vector{compare_report({})}; };
  command.run = [state](const Output& output) {
    const compare::Report report = compare::compare(state->options);
    const std::vector<Section> sections{{report.b.string(), report.verdict, compare_summary(report), report.findings}};
    output.show(compare_report(report).json(), [&] {
      Terminal out(stdout);
      print_pairs(out, report.pairs);
      if (report.preprocessing) {
        for (const std::string& line : report.preprocessing->lines) out.line(line);
        out.line();
      }
      out.print(report.findings);
      out.print_verdict(report.verdict, sections[0].summary);
    });
    state->files.write(text("assay compare {} {}", report.a.string(), report.b.string()), sections);
    return status_of(sections);
  };
  return command;
}

}  // namespace assay::cli
