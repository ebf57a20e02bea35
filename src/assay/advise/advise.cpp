#include "assay/advise/advise.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/io/config.h"
#include "assay/io/model_file.h"
#include "assay/ir/functions.h"

namespace assay::advise {
namespace {

using bench::Metric;
using Units = std::map<std::string, double>;

double amount_in(const std::string& spec_string, std::string_view flag, const Units& units, std::string_view example) {
  const size_t end = spec_string.find_last_of("0123456789.") + 1;
  const auto unit = units.find(lowercase(trim(spec_string.substr(end))));
  const double number = parse_number(trim(spec_string.substr(0, end))).value_or(0);
  if (unit == units.end() || !(number > 0) || !std::isfinite(number))
    bad_input("{} takes an amount such as {}, and not \"{}\"", flag, example, spec_string);
  return number * unit->second;
}

Goal goal_of(const Options& options) {
  const Units bytes{{"", 1e6},  {"kb", 1e3},     {"mb", 1e6},    {"m", 1e6},      {"gb", 1e9},
                    {"g", 1e9}, {"mib", 0x1p20}, {"mi", 0x1p20}, {"gib", 0x1p30}, {"gi", 0x1p30}};
  const Units times{{"", 1}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1}, {"s", 1e3}};
  return {options.p99.empty() ? 0 : amount_in(options.p99, "--p99", times, "10ms"), options.throughput.value_or(0),
          options.memory.empty() ? 0 : amount_in(options.memory, "--memory", bytes, "500MB")};
}

std::string kind_of(const Model& model) {
  int64_t attentions = 0;
  int64_t convolutions = 0;
  int64_t recurrences = 0;
  int64_t classics = 0;
  const auto is_product = [](const Use& use) { return use.node->op_type.contains("MatMul") || use.node->is("Einsum"); };
  for (const Node* node : all_nodes(*model.graph)) {
    // Attention's weights reach a product, perhaps through a mask, a cast or a quantiser.
    std::vector<const Node*> after{node};
    for (size_t i = 0; node->is("Softmax") && i < std::min<size_t>(after.size(), 8); ++i) {
      const Value* output = after[i]->outputs().empty() ? nullptr : after[i]->outputs()[0];
      if (output == nullptr) continue;
      if (std::ranges::any_of(output->uses(), is_product)) {
        ++attentions;
        break;
      }
      after.append_range(output->uses() | std::views::transform(&Use::node));
    }
    attentions += node->op_type.contains("Attention") ? 1 : 0;
    convolutions += node->op_type.contains("Conv") ? 1 : 0;
    recurrences += node->is("LSTM") || node->is("GRU") || node->is("RNN") ? 1 : 0;
    classics += node->domain == "ai.onnx.ml" ? 1 : 0;
  }
  if (attentions > 0) return "transformer";
  if (recurrences > 0) return "recurrent";
  if (convolutions > 0) return "convolutional";
  return classics > 0 ? "classical" : "other";
}

void suggest(const Model& model, Report& report) {
  const bench::Row& row = *report.ranked[0].row;  // NOLINT(bugprone-unchecked-optional-access): it was measured
  const Goal& goal = report.goal;
  std::vector<std::string>& ways = report.suggestions;
  const auto value = [&](Metric metric) { return figure_of(row, metric).value; };
  if (goal.p99_ms > value(Metric::kP50) && goal.p99_ms < value(Metric::kP99))
    ways.emplace_back("its usual run is fast enough and its slowest are not, so give it cores of its own");
  if (goal.memory_bytes > 0 && goal.memory_bytes < value(Metric::kMemory))
    ways.emplace_back("halve the weights with `assay convert --to fp16`, or quantise them");
  if (goal.throughput > value(Metric::kThroughput)) {
    ways.push_back(text("run {} machines like this one", std::ceil(goal.throughput / value(Metric::kThroughput))));
    if (!bench::has_batch_axis(model))
      ways.emplace_back("export it with a dynamic batch, so that larger batches can be tried");
  }
  ways.emplace_back(report.machine && report.machine->has_vnni
                        ? "try INT8 with `assay quantize`, for which this CPU has instructions"
                        : "try INT8 with `assay quantize`, which gains most on a CPU with VNNI");
  if (goal.p99_ms > 0 && goal.p99_ms < value(Metric::kP50) && value(Metric::kCpu) > 0)
    ways.push_back(text("give it more cores: its usual run is {:.2g} times the goal, on {:.0f}",
                        value(Metric::kP50) / goal.p99_ms, value(Metric::kCpu)));
  if (std::ranges::any_of(model.graph->required_inputs(), [](const Value* input) { return !input->type.dims(); }))
    ways.emplace_back("fix its shapes with `assay optimize --shape`, if they never vary");
  ways.emplace_back(
      "see where the time goes with `assay bench --profile`, or what a GPU calls for with --hardware nvidia-gpu");
}

}  // namespace

double Goal::miss_ratio(const bench::Row& row) const {
  double most = 0;
  if (p99_ms > 0) most = figure_of(row, Metric::kP99).value / p99_ms;
  if (throughput > 0) most = std::max(most, throughput / figure_of(row, Metric::kThroughput).value);
  if (memory_bytes > 0) most = std::max(most, figure_of(row, Metric::kMemory).value / memory_bytes);
  return most;
}

std::string Goal::to_text() const {
  std::vector<std::string> parts;
  if (p99_ms > 0) parts.push_back(text("a p99 of at most {:g} ms", p99_ms));
  if (throughput > 0) parts.push_back(text("at least {:g} samples a second", throughput));
  if (memory_bytes > 0) parts.push_back(text("at most {} of memory", in_short(memory_bytes, "B")));
  return parts.empty() ? "the lowest latency" : join(parts, ", and ");
}

// An engine's script for reproducers is one Python function. The advice is that function's body, without the indent.
std::string code_for(const bench::Row& row) {
  if (row.engine.python.empty()) return {};
  std::string code = text("import os, sys\nimport numpy as np\n\npath = {}\n", io::quoted(row.work->path.string()));
  for (const std::string& line : split(row.engine.python, '\n') | std::views::drop(1)) {
    const std::string_view inner = std::string_view(line).substr(std::min<size_t>(4, line.size()));
    if (inner.starts_with("return ")) {
      code += text("\n# For each request{}, with a list of arrays as `inputs`:\n",
                   row.streams_used > 1 ? text(", {} at a time", row.streams_used) : "");
      const auto python_for_streams = engines::descriptor_of(row.engine.name).threading.python_for_streams;
      if (row.streams_used > 1 && python_for_streams != nullptr) {
        code += python_for_streams(row.streams_used);
      } else {
        code += text("outputs = {}\n", inner.substr(std::string_view("return ").size()));
      }
    } else if (!inner.empty() && !inner.starts_with("print(")) {
      code += text("{}\n", inner);
    }
  }
  return code;
}

Report advise(const Options& options) {
  for (const std::string& engine : options.engines)
    engines::require_fit_for(engines::Purpose::kTune, engines::Spec::parse(engine));
  const Stopwatch stopwatch;
  const double budget =
      amount_in(options.budget, "--budget", {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}, "2m");
  const Model model = io::load_in_order(options.model);
  Report report{.model = options.model,
                .kind = kind_of(inline_functions(model)),
                .goal = goal_of(options),
                .hardware = options.hardware};
  if (options.hardware.empty()) {
    search(options, model, budget, report);
    if (report.meets_goal == false) suggest(model, report);
  } else {
    recommend_by_rules(options, model, report);
  }
  report.serving = options.is_for_fleet
                       ? "Triton, which holds many models across a fleet: `assay package --for triton --advice REPORT`"
                       : "`assay serve` with that --engine is enough for one service; for a fleet, `assay package`";
  report.seconds = stopwatch.seconds();
  return report;
}

}  // namespace assay::advise
