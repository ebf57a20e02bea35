#include <algorithm>
#include <cmath>
#include <set>

#include "assay/ir/labels.h"
#include "assay/lint/rule.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

// Constants that are not finite, or that float16 cannot hold.
namespace assay::lint {
namespace {

constexpr double kLargestHalf = 65504;
// A larger constant in a float32 model is a trained weight, and no mask or limit.
constexpr int64_t kLargestMask = 4096;

// In these operators an infinite constant is a fault. In others it may be a mask or a limit.
bool multiplies(const Node& node) {
  static const std::set<std::string_view> kProducts{"BatchNormalization",
                                                    "Conv",
                                                    "ConvTranspose",
                                                    "Einsum",
                                                    "GRU",
                                                    "Gemm",
                                                    "GroupNormalization",
                                                    "InstanceNormalization",
                                                    "LSTM",
                                                    "LayerNormalization",
                                                    "MatMul",
                                                    "Mul",
                                                    "PRelu",
                                                    "RMSNormalization",
                                                    "RNN"};
  return kProducts.contains(node.op_type);
}

template <class Visit>
void for_each_constant(const Check& c, const Visit& visit) {
  for_each_graph(*c.model.graph, [&](const Graph& graph) {
    for (const auto& value : graph.values()) {
      const Tensor* tensor = value->constant();
      if (tensor != nullptr && is_float(tensor->dtype()) && !value->uses().empty()) visit(*value, *tensor);
    }
  });
}

const Node* reader_of(const Value& value, bool (*test)(const Node&)) {
  const auto use = std::ranges::find_if(value.uses(), [&](const Use& each) { return test(*each.node); });
  return use != value.uses().end() ? use->node : nullptr;
}

bool is_half_scalar(const Tensor& tensor) { return tensor.dtype() == DType::kFloat16 && tensor.size() == 1; }

void check_weights(Check& c) {
  for_each_constant(c, [&](const Value& value, const Tensor& tensor) {
    if (is_all_finite(tensor)) return;
    const Statistics s = statistics_of(tensor);
    // A lone NaN may be what Where or Pad is meant to give.
    const Node* reader = s.nans > 0 && tensor.size() > 1 ? value.uses()[0].node : reader_of(value, multiplies);
    if (reader == nullptr || (s.nans == 0 && is_half_scalar(tensor))) return;
    c.report(
        {.nodes = {reader->label},
         .tensor = value.name,
         .message = text("\"{}\", which {} reads, has {} and {} among {}", value.name, describe(*reader),
                         counted(s.nans, "NaN"), counted(s.infinities, "infinite value"), tensor.size()),
         .help = tensor.dtype() == DType::kFloat16 && s.nans == 0
                     ? "the conversion to float16 may have overflowed; keep this node in float32"
                     : "training has diverged, or the checkpoint is damaged; look at the weights before the export"});
  });
  for (const Node* node : c.nodes) {
    const Tensor variance = node->is("BatchNormalization") ? c.constant(*node, 4) : Tensor();
    if (variance && statistics_of(variance).min < 0) {
      c.report(*node, Severity::kError, "its variance has negative values, whose root is NaN",
               "its inputs may be in the wrong order: scale, bias, mean, variance");
    }
  }
}

double largest_in(const Tensor& tensor) {
  const Statistics s = statistics_of(tensor);
  return -s.min > s.max ? s.min : s.max;
}

bool is_square(const Check& c, const Node& node) {
  if (node.is("Mul")) return node.inputs().size() == 2 && node.inputs()[0] == node.inputs()[1];
  const Tensor exponent = node.is("Pow") ? c.constant(node, 1) : Tensor();
  return exponent.size() == 1 && number_at(exponent, 0) == 2;
}

void check_half(Check& c) {
  const std::string help = "keep this node in float32, or use a smaller value if it is a mask";
  const std::string reason = "the largest finite float16 is 65504, and zero times infinity is NaN";
  for_each_constant(c, [&](const Value& value, const Tensor& tensor) {
    const Node* product = tensor.size() <= kLargestMask ? reader_of(value, multiplies) : nullptr;
    if (product == nullptr) return;
    if (is_half_scalar(tensor) && std::isinf(number_at(tensor, 0))) {
      c.report(*product, Severity::kError, "it multiplies by a constant that has become infinite in float16", help,
               {reason});
    } else if (const double largest = largest_in(tensor);
               tensor.dtype() == DType::kFloat32 && std::abs(largest) > kLargestHalf) {
      c.report(*product, Severity::kNote, text("it multiplies by {:.3g}, which would be infinite in float16", largest),
               "to run the model in float16, " + help, {reason});
    }
  });
  for (const Node* node : c.nodes) {
    if (node->outputs().empty() || c.types.known(node->outputs()[0]).type.dtype != DType::kFloat16) continue;
    const Tensor source = node->is("Cast") || node->is("CastLike") ? c.constant(*node, 0) : Tensor();
    if (const double largest = source ? largest_in(source) : 0; std::abs(largest) > kLargestHalf) {
      c.report(*node, Severity::kWarning, text("the constant {:.3g} becomes infinite in float16", largest), help,
               {reason});
    }
    const auto sums = [](const Node& reader) { return reader.is("ReduceMean") || reader.is("ReduceSum"); };
    if (is_square(c, *node) && reader_of(*node->outputs()[0], sums) != nullptr) {
      c.report(*node, Severity::kWarning, "a norm squares its input in float16, which overflows from 256 on",
               "cast to float32 around the norm, or export with opset 17 or later so that it is one node; "
               "`assay verify --engine sim:precision=fp16` shows whether your inputs overflow");
    }
  }
}

const Register kNumbersRules{
    {.rule = Rule::kNonFiniteWeight, .check = check_weights},
    {.rule = Rule::kFloat16Overflow, .check = check_half},
};

}  // namespace
}  // namespace assay::lint
