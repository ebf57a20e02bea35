#include "assay/conform/faults.h"

#include <algorithm>
#include <ranges>

#include "assay/base/written.h"
#include "assay/conform/case_runner.h"
#include "assay/verify/explain/narrowing.h"

namespace assay::conform {
namespace {

constexpr int64_t kLongAxis = 31;

// The operators of one family share a shape rule or their code, so their wrong shapes and crashes count as one fault.
// Some also share how they go through their operands.
std::string family_of(const Node& node, bool has_wrong_values) {
  const std::string& op = node.op_type;
  if (op.starts_with("Global")) return "GlobalPool";
  if ((op == "Max" || op == "Min" || op == "Mean" || op == "Sum") && node.inputs().size() != 2) return "Variadic";
  if (has_wrong_values) return op;
  for (const char* family : {"Reduce", "Pool", "Random", "Sequence"}) {
    if (op.contains(family)) return family;
  }
  return op;
}

// A failure is put down to a known fault if it has the same key, and all the attributes and edge values that trigger
// it.
bool covers(const Fault& known, const Fault& other) {
  const auto is_big = [](EdgeCase edge) {
    return edge == EdgeCase::kLarge || edge == EdgeCase::kLargest || edge == EdgeCase::kInfinity;
  };
  return known.key == other.key && std::ranges::includes(other.attributes, known.attributes) &&
         (known.edge == EdgeCase::kOrdinary || known.edge == other.edge || (is_big(known.edge) && is_big(other.edge)));
}

// One faulty optimiser pass shows in many different groups of nodes, which all count as one fault.
bool is_same_rewrite(const Finding& known, const Finding& other) {
  return other.rule == Rule::kWrongRewrite && !other.optimizers.empty() && known.optimizers == other.optimizers &&
         known.nodes.size() > 1;
}

// An engine that narrows a type, or flushes subnormal values, does so in every operator. No hypothesis may fit what one
// then makes of such values, but a case that needs them has that cause.
bool follows_from(const Fault& known, const Fault& other, DType type) {
  constexpr int64_t kCasesOfWholeEngine = 8;
  if (known.cases < kCasesOfWholeEngine || other.finding.rule != Rule::kWrongNode) return false;
  const bool is_large = other.edge == EdgeCase::kLarge || other.edge == EdgeCase::kLargest;
  const bool is_small = other.edge == EdgeCase::kSmallest || other.edge == EdgeCase::kSubnormal;
  if (known.key == verify::kNarrowedToInt32) return is_large && is_integer(type) && highest_of(type) > INT32_MAX;
  if (known.key == verify::kNarrowedToFloat32)
    return type == DType::kFloat64 && (is_small || other.edge == EdgeCase::kLargest);
  return known.key == verify::kFlushed && other.edge == EdgeCase::kSubnormal;
}

// A crash, or a faulty rewrite of two nodes, also shows in each larger group that has those nodes. Where no optimiser
// can be named, that is all there is to go by.
bool is_part_of(const Fault& smaller, const Fault& larger) {
  const auto is_unnamed = [](const Fault& each) {
    return (each.finding.nodes.size() > 1 || each.finding.rule == Rule::kEngineCrash) &&
           each.finding.optimizers.empty() && each.edge == EdgeCase::kOrdinary;
  };
  const std::set words(std::from_range, split(larger.key, ' '));
  return is_unnamed(smaller) && is_unnamed(larger) && larger.finding.nodes.size() > 1 &&
         smaller.finding.nodes.size() <= larger.finding.nodes.size() &&
         std::ranges::all_of(split(smaller.key, ' '), [&](const std::string& word) { return words.contains(word); });
}

void count_in(Report& report, Cell& cell, size_t fault) {
  ++report.faults[fault].cases;
  if (!std::ranges::contains(cell.faults, fault)) cell.faults.push_back(fault);
}

void merge_into_last(Report& report, size_t index) {
  OutputFolder::remove(report.faults[index].finding.reproducer, OutputFolder::Kind::kReproducer);
  report.faults.back().cases += report.faults[index].cases;
  report.faults.erase(report.faults.begin() + static_cast<ptrdiff_t>(index));
  for (Cell& cell : report.cells) {
    std::set<size_t> faults;
    for (const size_t each : cell.faults)
      faults.insert(each == index ? report.faults.size() - 1 : each - (each > index ? 1 : 0));
    cell.faults.assign_range(faults);
  }
}

}  // namespace

Fault fault_of(const Result& result, const std::vector<Explanation>& explanations) {
  const auto common = std::ranges::find_if(explanations, is_common_cause);
  Fault fault{.key = common != explanations.end() ? common->text : ""};
  if (!fault.key.empty() || !result.mismatch) return fault;
  std::set<std::string> operators;
  std::set<std::string> attributes;
  for (const Node* node : result.mismatch->part.nodes) {
    operators.insert(family_of(*node, !result.mismatch->comparison.has_wrong_type));
    attributes.insert_range(node->attributes | std::views::transform(&Attribute::name));
  }
  fault.key = text("{} {}", join(std::vector<std::string>(std::from_range, operators), " "), result.crash.rule);
  // A fault at the edge of a tile goes with a long axis, and with almost any attributes.
  std::set<std::string> long_axes;
  for (const Tensor& tensor : result.example.data | std::views::take(1)) {
    for (const auto [axis, size] : std::views::enumerate(tensor.dims())) {
      if (result.example.plan.has_real_sizes && size > kLongAxis)
        long_axes.insert(axis + 1 == tensor.rank() ? "a long last axis" : text("a long axis {}", axis));
    }
  }
  if (result.is_shrunk && !long_axes.empty()) attributes.clear();
  attributes.merge(long_axes);
  fault.edge = result.edge();
  if (operators.size() == 1 && fault.edge != EdgeCase::kEmpty) fault.attributes.assign_range(attributes);
  return fault;
}

void record_failure(Report& report, Cell& cell, const Fault& first,
                    const std::function<std::optional<Fault>()>& smallest, const std::function<Finding()>& finding) {
  const auto count_if = [&](const auto& fits) {
    const size_t known = std::ranges::find_if(report.faults, fits) - report.faults.begin();
    if (known < report.faults.size()) count_in(report, cell, known);
    return known < report.faults.size();
  };
  if (count_if([&](const Fault& known) { return covers(known, first); })) return;
  const std::optional<Fault> least = smallest();
  if (!least) return;
  Fault fault = *least;
  if (count_if([&](const Fault& known) { return covers(known, fault); })) return;
  fault.finding = finding();
  const bool has_own_cause = std::ranges::any_of(fault.finding.explanations, is_common_cause);
  if (count_if([&](const Fault& known) {
        return is_same_rewrite(known.finding, fault.finding) || is_part_of(known, fault) ||
               (!has_own_cause && follows_from(known, fault, cell.type));
      })) {
    OutputFolder::remove(fault.finding.reproducer, OutputFolder::Kind::kReproducer);
    return;
  }
  report.faults.push_back(std::move(fault));
  count_in(report, cell, report.faults.size() - 1);
  for (size_t i = report.faults.size() - 1; i-- > 0;) {
    if (is_part_of(report.faults.back(), report.faults[i])) merge_into_last(report, i);
  }
}

void record_by_key(Report& report, Cell& cell, const Fault& fault) {
  const size_t index = std::ranges::find(report.faults, fault.key, &Fault::key) - report.faults.begin();
  if (index == report.faults.size()) report.faults.push_back(fault);
  count_in(report, cell, index);
}

}  // namespace assay::conform
