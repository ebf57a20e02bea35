#include <algorithm>
#include <array>
#include <set>

#include "assay/io/provenance.h"
#include "assay/ir/labels.h"
#include "assay/lint/rule.h"
#include "assay/lint/subgraphs.h"
#include "assay/tensor/elements.h"

// An axis is tried at several sizes, since a model may rightly want one that is large enough, or that divides evenly.
namespace assay::lint {
namespace {

using Names = std::set<std::string>;
using interp::Inference;

constexpr auto kTrialSizes = std::to_array<int64_t>({64, 96, 1, 2, 3, 4, 224, 448, 256, 512, 1024, 3000, 16000, 48000});
constexpr size_t kMostAxes = 16;
constexpr size_t kMaxNearbySizes = 16;
constexpr int kMaxStepsToCause = 64;

Names axes_of(const interp::Types& inputs) {
  Names names;
  for (const auto& [name, type] : inputs) {
    for (const Dim& dim : type.shape.value_or(Shape{})) {
      if (!dim.is_number()) names.insert(dim.to_text());
    }
  }
  return names;
}

Inference inferred_with(const Check& c, const Names& axes, int64_t size) {
  interp::Types inputs = c.inputs;
  for (auto& [name, type] : inputs) {
    if (type.shape)
      std::ranges::replace_if(
          *type.shape, [&](const Dim& dim) { return !dim.is_number() && axes.contains(dim.to_text()); }, size);
  }
  return {c.model, inputs};
}

// The numbers in and around a node, one of which may be the size that it was traced at.
std::set<int64_t> sizes_near(const Check& c, const Node& node) {
  std::set<int64_t> sizes;
  for (const Value* input : node.inputs()) {
    const ops::Known known = c.types.known(input);
    Shape dims = known.type.shape.value_or(Shape{});
    if (known.elements && known.type.dtype == DType::kInt64 && known.elements.size() <= 8)
      dims = shape_of(integers_of(known.elements));
    for (const Dim& dim : dims) {
      if (dim.is_number() && dim.value() > 0 && dim.value() < INT32_MAX && sizes.size() < kMaxNearbySizes)
        sizes.insert(dim.value());
    }
  }
  return sizes;
}

bool has_fixed_target(const Check& c, const Node& node) {
  return (node.is("Reshape") || node.is("Expand") || node.is("Split")) && c.constant(node, 1);
}

// A Reshape to [1,-1] takes any batch, and a later node fails for it.
const Node* cause_of(const Check& c, const Node* failing) {
  const Node* node = failing;
  for (int step = 0; step < kMaxStepsToCause && node != nullptr && !node->inputs().empty(); ++step) {
    if (node == failing && has_fixed_target(c, *node)) break;
    if (node->is("Reshape") && has_fixed_target(c, *node)) {
      const Shape before = c.types.known(node->inputs()[0]).type.shape.value_or(Shape{});
      const Shape after = c.types.known(node->outputs().at(0)).type.shape.value_or(Shape{});
      const bool loses_first = !before.empty() && !after.empty() && !before[0].is_number() && after[0].is_number();
      return loses_first ? node : failing;
    }
    node = node->inputs()[0] != nullptr ? node->inputs()[0]->producer() : nullptr;
  }
  return failing;
}

// Gives all of `axes` the same size, for several sizes. If fewer than two fit, reports that and returns true.
bool report_if_size_is_fixed(Check& c, const Names& axes) {
  std::vector<int64_t> trials(kTrialSizes.begin(), kTrialSizes.end());
  std::vector<int64_t> fitting;
  std::optional<Inference::Conflict> first;
  int64_t failing_size = 0;
  for (size_t i = 0; i < trials.size() && fitting.size() < 2; ++i) {
    const auto conflicts = conflicts_at_any_depth(*c.model.graph, inferred_with(c, axes, trials[i])).certain;
    if (conflicts.empty()) {
      const int64_t size = fitting.emplace_back(trials[i]);
      // An axis that only has a limit also takes a size that is clearly smaller.
      for (const int64_t smaller : {size / 2, size * 3 / 4}) {
        if (smaller > 0 && !std::ranges::contains(trials, smaller)) trials.push_back(smaller);
      }
    } else if (!first) {
      first = conflicts[0];
      failing_size = trials[i];
      for (const Node* node : {first->node, cause_of(c, first->node)}) {
        for (const int64_t size : sizes_near(c, *node)) {
          // Twice a size that fits shows an axis that only has to divide evenly.
          for (const int64_t each : {size, 2 * size}) {
            if (!std::ranges::contains(trials, each)) trials.push_back(each);
          }
        }
      }
    }
  }
  if (fitting.size() >= 2 || !first) return false;

  const Node& cause = *cause_of(c, first->node);
  const bool is_baked = has_fixed_target(c, cause) || cause.is("Concat") || cause.is("Squeeze");
  const std::string names = join(std::vector(std::from_range, axes), " and ");
  std::string help = "the model's weights were made for that size, so declare the axis as fixed";
  if (is_baked)
    help = "the exporter stored the example's size; export again from an example whose dynamic sizes are above 1";
  if (cause.is("Reshape")) help += ", or put -1 or 0 in that shape";
  c.report(
      {.severity = is_baked && !fitting.empty() ? Severity::kError : Severity::kWarning,
       .nodes = {cause.label},
       .message = fitting.empty()
                      ? text("{} is declared dynamic, but {} takes none of the sizes tried", names, describe(cause))
                      : text("{} is declared dynamic, but {} lets it be only {}", names, describe(cause), fitting[0]),
       .details = {text("at a size of {}, {}", failing_size, first->error.what())},
       .help = help,
       .sources = io::sources_of(std::array{&cause})});
  return true;
}

void check_outputs(Check& c, const Names& free) {
  for (const Value* output : c.model.graph->outputs) {
    const Shape declared = output->type.shape.value_or(Shape{});
    const Shape real = c.types.type_of(*output).shape.value_or(Shape{});
    for (size_t i = 0; i < declared.size() && declared.size() == real.size(); ++i) {
      const bool is_lost = free.contains(declared[i].to_text()) && !declared[i].is_number() && real[i].is_number();
      const bool is_hidden = declared[i].is_number() && !real[i].is_number() && free.contains(real[i].to_text());
      if (!is_lost && !is_hidden) continue;
      c.report(
          {.severity = Severity::kWarning,
           .tensor = output->name,
           .message =
               text("the output \"{}\" is declared as {}, but is {}", output->name, to_text(declared), to_text(real)),
           .help =
               is_lost
                   ? "a node on the way has a fixed size in place of the dynamic one; `assay inspect --ir` shows which"
                   : "declare its dynamic axes too, since engines and servers check results against that"});
      break;
    }
  }
}

void check_dynamic_axes(Check& c) {
  if (!conflicts_at_any_depth(*c.model.graph, c.types).certain.empty()) return;
  Names free = axes_of(c.inputs);
  if (free.size() > kMostAxes) return check_outputs(c, free);
  std::erase_if(free, [&](const std::string& axis) { return report_if_size_is_fixed(c, {axis}); });

  // A constant may bind only the product of an image's height and width.
  for (const auto& [name, type] : c.inputs) {
    const Shape shape = type.shape.value_or(Shape{});
    if (shape.size() < 4) continue;
    const Names sides{shape.end()[-2].to_text(), shape.back().to_text()};
    if (sides.size() == 2 && std::ranges::includes(free, sides) && report_if_size_is_fixed(c, sides))
      std::erase_if(free, [&](const std::string& axis) { return sides.contains(axis); });
  }
  check_outputs(c, free);
}

const Register kDynamicAxesRules{
    {.rule = Rule::kLostDynamicAxis, .check = check_dynamic_axes},
};

}  // namespace
}  // namespace assay::lint
