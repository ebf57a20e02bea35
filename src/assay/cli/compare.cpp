#include "assay/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "assay/cli/json.h"
#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

using compare::Metrics;
using Pair = compare::Report::Pair;

// With more tensors than this, only so many of those that differ get all their figures.
constexpr size_t kMostInFull = 8;
constexpr double kHistogramWidth = 30;

double share_of(const Metrics& m, const Pair& pair) {
  return static_cast<double>(m.outliers) /
         static_cast<double>(std::max<int64_t>(count_of(pair.a.dims().value_or(Dims{})), 1));
}

Json side_json(const Type& type, const compare::Moments* m) {
  Json json = to_json("", type);
  json.erase("name");
  if (m != nullptr)
    json.update({{"mean", m->mean}, {"std", m->deviation}, {"min", m->min}, {"max", m->max}, {"nans", m->nans}});
  return json;
}

Json pair_json(const Pair& pair) {
  const Metrics* m = pair.metrics ? &*pair.metrics : nullptr;
  Json json{{"name", pair.name},
            {"agrees", pair.agrees},
            {"mode", pair.mode},
            {"rtol", pair.tolerance.rtol},
            {"atol", pair.tolerance.atol},
            {"a", side_json(pair.a, m != nullptr ? &m->a : nullptr)},
            {"b", side_json(pair.b, m != nullptr ? &m->b : nullptr)}};
  if (m == nullptr) return json;
  Json worst = Json::array();
  for (const compare::Outlier& each : m->worst)
    worst.push_back({{"position", each.position}, {"a", each.a}, {"b", each.b}});
  Json histogram = Json::array();
  for (const auto& [low, high, count] : m->histogram)
    histogram.push_back({{"low", low}, {"high", high}, {"count", count}});
  json.update({{"max_abs_error", m->max_abs},
               {"mean_abs_error", m->mean_abs},
               {"max_rel_error", m->max_rel},
               {"mean_rel_error", m->mean_rel},
               {"max_ulps", m->max_ulps},
               {"mean_ulps", m->mean_ulps},
               {"error_std", m->deviation},
               {"cosine", m->cosine},
               {"outliers", {{"count", m->outliers}, {"share", share_of(*m, pair)}, {"worst", worst}}},
               {"histogram", histogram},
               {"top_k", nullptr}});
  if (m->top_k)
    json["top_k"] = {
        {"k", m->top_k->k}, {"rows", m->top_k->rows}, {"top_1", m->top_k->first}, {"overlap", m->top_k->overlap}};
  return json;
}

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
  out.line(text("  outliers  {} ({:.3g}%) past rtol {:g}, atol {:g}", m.outliers, 100 * share_of(m, pair),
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

std::string compare_summary(const compare::Report& report) {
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
      .summary = "Say how far the tensors in two files agree",
      .examples =
          "assay compare expected.npz got.npz\nassay compare expected.npz got.npz --rtol 1e-3 --atol 1e-5\n"
          "assay compare golden/ device/ --model model.onnx",
      .arguments = {
          {"a", "A", "The expected tensors: a file, or a folder of them", &options.a},
          {"b", "B", "The tensors to compare with them", &options.b},
          {"--mode", "strict|loose|statistical|auto",
           "The last goes by operator. It is the default with a model, and else loose is", &options.mode},
          {"--rtol", "X", "Your own tolerance, relative to A's values", &options.rtol},
          {"--atol", "X", "Your own absolute tolerance", &options.atol},
          {"--model", "MODEL", "The ONNX file that the tensors come from", &options.model},
          {"--top-k", "K", "How many of the largest values along the last axis are compared by position",
           &options.top_k},
          {"--ignore-types", "", "Compare the values alone, where their types differ", &options.ignores_types}}};
  command.arguments.append_range(report_arguments(state->files, options.accepted));

  command.run = [state](const Output& output) {
    const compare::Report report = compare::compare(state->options);
    const std::vector<Section> sections{{report.b.string(), report.verdict, compare_summary(report), report.findings}};
    Json json{{"a", report.a.string()},
              {"b", report.b.string()},
              {"verdict", sameness_of(report.verdict)},
              {"tensors", Json::array()},
              {"findings", to_json(report.findings)}};
    for (const Pair& pair : report.pairs) json["tensors"].push_back(pair_json(pair));
    output.show(json, [&] {
      Terminal out(stdout);
      print_pairs(out, report.pairs);
      out.print(report.findings);
      out.print_verdict(report.verdict, sections[0].summary);
    });
    state->files.write(text("assay compare {} {}", report.a.string(), report.b.string()), sections);
    return status_of(sections);
  };
  return command;
}

}  // namespace assay::cli
