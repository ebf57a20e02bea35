#include "assay/repair/rule.h"

// An engine fuses nodes that it finds side by side. A node that only copies its input parts them.
namespace assay::repair {
namespace {

constexpr int kLinksTried = 3;

// Engines know some of these for copies and take them out, but none knows them all.
enum class Copy : uint8_t { kConcat, kMax, kTwoNegations, kPickedTwin, kCount };

Value* copied(Draft& d, Value* x, Copy how) {
  const DType dtype = d.dtype(x);
  if (how == Copy::kConcat) return d.rank(x) > 0 ? d("Concat", {x}, {with("axis", 0)}) : nullptr;
  if (how == Copy::kMax) return d.patch.allows("Max", dtype) ? d("Max", {x, x}) : nullptr;
  if (how == Copy::kTwoNegations) {
    const std::string negation = dtype == DType::kBool ? "Not" : "Neg";
    return d.patch.allows(negation, dtype) ? d(negation, {d(negation, {x})}) : nullptr;
  }
  Value* row = d.unsqueeze(x, {0});
  return d.gather(d.concat({row, row}, 0), d.scalar(1));
}

bool put_barrier(Draft& d) {
  Values inputs = d.node.inputs();
  int link = 0;
  for (Value*& input : inputs) {
    if (!d.links.contains(input) || link++ != d.form % kLinksTried) continue;
    if (!d.patch.known(input).type.is_tensor()) return false;
    input = copied(d, input, static_cast<Copy>(d.form / kLinksTried));
    return input != nullptr && d.give(d.again(inputs));
  }
  return false;
}

const Register kBarrier{{.name = "barrier",
                         .text = "given a copy of its input, so that the engine cannot fuse it",
                         .write = put_barrier,
                         .forms = kLinksTried * std::to_underlying(Copy::kCount),
                         .rank = 1}};

}  // namespace
}  // namespace assay::repair
