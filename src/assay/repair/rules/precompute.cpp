#include <algorithm>
#include <ranges>

#include "assay/ir/group.h"
#include "assay/repair/rule.h"

// A result that no input can change is stored, so the engine has nothing to compute.
namespace assay::repair {
namespace {

constexpr size_t kMostGrowth = 1 << 20;

// Empty unless the value is a tensor that has no elements in any run.
Tensor surely_empty(const Draft& d, const Value* value) {
  const Type type = d.patch.known(value).type;
  const std::optional<Dims> dims = type.dims();
  return dims && count_of(*dims) == 0 && type.dtype != DType::kUndefined ? Tensor::zeros(type.dtype, *dims) : Tensor();
}

std::vector<Tensor> fixed_results(const Draft& d) {
  const auto is_empty = [&](const Value* output) { return output == nullptr || surely_empty(d, output); };
  if (std::ranges::all_of(d.node.outputs(), is_empty))
    return {std::from_range,
            d.node.outputs() | std::views::transform([&](const Value* v) { return surely_empty(d, v); })};
  interp::Frame frame;
  for (const Value* input : d.node.dependencies()) {
    const Tensor known = d.elements(input) ? d.elements(input) : surely_empty(d, input);
    if (!known) return {};
    frame.set(*input, Estimate(known));
  }
  std::vector<Tensor> results;
  for (const Estimate& result : interp::evaluate(d.node, frame, {d.patch.context().model}))
    results.push_back(result ? result.rounded() : Tensor());
  return results;
}

bool precompute(Draft& d) {
  if (has_subgraphs(&d.node) || interp::is_random(d.node, d.patch.context().model)) return false;
  const std::vector<Tensor> results = fixed_results(d);
  size_t read = 0;
  for (const Value* input : d.node.dependencies()) read += d.elements(input).bytes().size();
  Values stored;
  for (const Tensor& result : results) {
    if (result.bytes().size() > read + kMostGrowth) unsupported("its result is too large to store");
    if (!result.is_array()) {
      stored.push_back(nullptr);
    } else if (d.form == 0) {
      stored.push_back(d.patch.weight(result));
    } else if (result.size() == 0) {  // Not every engine reads a weight of no elements.
      stored.push_back(
          d("ConstantOfShape", {d.list(result.dims())}, {{"value", StoredTensor{Tensor::zeros(result.dtype(), {1})}}}));
    } else {
      return false;
    }
  }
  return !stored.empty() && d.give(stored);
}

const Register kPrecompute{{.name = "precompute",
                            .text = "a constant, since no input changes its result",
                            .write = precompute,
                            .forms = 2,
                            .rank = 0}};

}  // namespace
}  // namespace assay::repair
