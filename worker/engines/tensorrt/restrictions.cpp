// What TensorRT's parser demands of operators that it has. The rules of version 10 and later are those that the parser
// of TensorRT for RTX enforces.
#include "worker/engines/tensorrt/restrictions.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/attributes.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::engines::tensorrt {
namespace {

using enum DType;

constexpr int64_t kLargestK = 3840;

// It ends the sentence "it takes the node only with ...", and is empty if the node has what is needed.
using Need = std::string;

class Checker {
 public:
  Checker(const NodeFacts& facts, Version version) : facts_(facts), node_(facts.node), version_(version) {}

  [[nodiscard]] Need need() const {
    for (const auto rule : {&Checker::of_types, &Checker::of_outputs, &Checker::of_constants, &Checker::of_windows,
                            &Checker::of_resize, &Checker::of_attention, &Checker::of_plugins, &Checker::of_others}) {
      if (Need found = (this->*rule)(); !found.empty()) return found;
    }
    return {};
  }

 private:
  // TensorRT for RTX has the newest parser.
  [[nodiscard]] bool is_before(int64_t major, int64_t minor = 0) const {
    return !is_rtx(version_) && version_ < Version(major, minor);
  }
  [[nodiscard]] bool has(size_t input) const { return facts_.type(input).dtype != kUndefined; }
  [[nodiscard]] Shape shape(size_t input) const { return facts_.type(input).shape.value_or(Shape()); }
  [[nodiscard]] bool has_other_rank(size_t input, size_t rank) const {
    return facts_.type(input).shape && shape(input).size() != rank;
  }
  [[nodiscard]] std::string word(const char* name, const std::string& usual) const {
    return attribute_or(node_, name, usual);
  }
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> names) const {
    return std::ranges::any_of(names, [&](std::string_view name) { return node_.is(name); });
  }

  // Whether the parser can work the input out by itself. It does not do so through a Range.
  [[nodiscard]] bool is_folded(size_t input) const {
    const std::array value{static_cast<const Value*>(node_.inputs()[input])};
    const auto is_range = [](const Node* node) { return node->is("Range"); };
    return facts_.constant(input) &&
           std::ranges::none_of(nodes_behind(value, [](const Value&) { return false; }), is_range);
  }

  [[nodiscard]] Need of_types() const {
    constexpr std::array kTypes{kFloat32, kFloat64, kFloat16,      kBfloat16,   kInt8, kUint8,      kInt32,
                                kInt64,   kBool,    kFloat8E4M3FN, kFloat4E2M1, kInt4, kFloat8E8M0, kUndefined};
    std::vector<DType> types;
    for (size_t i = 0; i < node_.inputs().size(); ++i) {
      const Type type = facts_.type(i);
      if (type.kind != Type::Kind::kUnknown && (!type.is_tensor() || type.is_optional)) return "plain tensors";
      types.push_back(type.dtype);
    }
    if (node_.is("Cast") && dtype_from_onnx(node_.integer_or("to", 0)) == kFloat8E8M0)
      return "another type than float8e8m0";
    for (const char* name : {"to", "output_dtype"}) types.push_back(dtype_from_onnx(node_.integer_or(name, 0)));
    const auto other = std::ranges::find_if(types, [&](DType dtype) { return !std::ranges::contains(kTypes, dtype); });
    if (other != types.end()) return text("types that it has, and {} is none", *other);
    if (is_any({"QuantizeLinear", "DequantizeLinear"})) {
      const Tensor zero = facts_.constant(2);
      if (zero && statistics_of(zero).zeros < zero.size()) return "a zero point of 0";
      const int64_t count = count_of(facts_.type(0).dims().value_or(Dims{0}));
      if (has(0) && bits_of(facts_.type(0).dtype) == 4 && count % 2 != 0) return "an even number of 4-bit values";
    }
    if (node_.is("Range") && is_float(facts_.type(0).dtype) && bits_of(facts_.type(0).dtype) == 16)
      return "int32, int64 or float32";
    return node_.is("Mod") && is_float(facts_.type(0).dtype) && node_.integer_or("fmod", 0) == 0 ? "fmod=1 for floats"
                                                                                                 : "";
  }

  [[nodiscard]] Need of_outputs() const {
    const bool has_more = std::ranges::count(node_.outputs(), nullptr) + 1 < std::ssize(node_.outputs());
    return has_more && is_any({"MaxPool", "LayerNormalization", "Attention", "BatchNormalization"})
               ? "its first output alone"
               : "";
  }

  [[nodiscard]] Need of_constants() const {
    const bool has_axes = node_.op_type.starts_with("Reduce") || is_any({"Squeeze", "Unsqueeze"}) ||
                          (node_.is("CumSum") && is_before(11));
    if (has_axes && has(1) && !(node_.op_type.starts_with("Reduce") ? is_folded(1) : !!facts_.constant(1)))
      return "constant axes";
    if (node_.is("OneHot") && !facts_.constant(1)) return "a constant depth";
    if (node_.is("STFT") && !facts_.constant(1)) return "a constant frame step";
    if (node_.is("Dropout") && has(2) && !facts_.constant(2)) return "a constant training mode";
    const auto is_fed = [&](size_t input) {
      return has(input) && node_.inputs()[input]->producer() == nullptr && !facts_.constant(input);
    };
    if (node_.is("Range") && is_float(facts_.type(0).dtype) && (is_fed(0) || is_fed(1) || is_fed(2)))
      return "floats that are no inputs of the model";
    const size_t scales = node_.is("Resize") && node_.inputs().size() > 2 ? 2 : 1;
    return is_any({"Resize", "Upsample"}) && is_fed(scales) ? "scales that are no input of the model" : "";
  }

  [[nodiscard]] Need of_windows() const {
    if (!node_.op_type.ends_with("Pool")) return {};
    if (std::ranges::any_of(attribute_or(node_, "dilations", Dims{}), [](int64_t each) { return each != 1; }))
      return "dilations of 1";
    const int64_t p = node_.integer_or("p", 2);
    return node_.is("LpPool") && p != 1 && p != 2 ? "a p of 1 or 2" : "";
  }

  [[nodiscard]] Need of_resize() const {
    if (!node_.is("Resize")) return {};
    if (node_.integer_or("antialias", 0) != 0) return "no antialiasing";
    if (word("keep_aspect_ratio_policy", "stretch") != "stretch") return "the policy \"stretch\"";
    const std::string mode = word("coordinate_transformation_mode", "half_pixel");
    if (mode == "tf_crop_and_resize" || mode == "half_pixel_symmetric") return "another coordinate mode than " + mode;
    const Dims axes = attribute_or(node_, "axes", Dims{});
    const bool are_all = axes.empty() || std::ranges::equal(axes, std::views::iota(int64_t{0}, std::ssize(shape(0))));
    return !are_all && !has(3) ? "scales for all axes" : "";
  }

  [[nodiscard]] Need of_attention() const {
    if (!node_.is("Attention")) return {};
    if (has(4) || attribute_or(node_, "softcap", 0.0F) != 0) return "no past keys and no softcap";
    if (node_.attribute("softmax_precision") != nullptr) return "no softmax_precision";
    if (has(3) && node_.integer_or("is_causal", 0) != 0) return "a mask or is_causal, and not both";
    const Shape keys = shape(1);
    const Shape values = shape(2);
    const bool differ = !keys.empty() && !values.empty() && keys.back().is_number() && values.back().is_number() &&
                        keys.back() != values.back();
    return differ ? "keys and values of one size" : "";
  }

  // TensorRT has these in its library of plugins.
  [[nodiscard]] Need of_plugins() const {
    const bool reduces = node_.is("ScatterElements") && word("reduction", "none") != "none";
    return is_rtx(version_) && (reduces || is_any({"DFT", "DeformConv", "NonZero", "RoiAlign"}))
               ? "a plugin, of which it has none"
               : "";
  }

  [[nodiscard]] Need of_others() const {
    if (node_.is("ScatterND") && word("reduction", "none") != "none") return "no reduction";
    if (node_.is("ScatterElements") && word("reduction", "none") == "mean") return "another reduction than the mean";
    if (node_.is("GridSample") && is_before(11, 2) && has_other_rank(0, 4)) return "an input of 4 axes";
    if (node_.is("Gemm") && (has_other_rank(0, 2) || has_other_rank(1, 2))) return "matrices of 2 axes";
    if (node_.is("TensorScatter") && (has_other_rank(0, 4) || word("mode", "linear") != "linear"))
      return "a cache of 4 axes, in the mode \"linear\"";
    if (node_.is("LSTM") && (node_.integer_or("layout", 0) != 0 || node_.integer_or("input_forget", 0) != 0))
      return "a layout and an input_forget of 0";
    if (const Tensor k = node_.is("TopK") ? facts_.constant(1) : Tensor();
        k.size() == 1 && integer_at(k, 0) > kLargestK)
      return text("a K of at most {}", kLargestK);
    return node_.is("Einsum") && is_before(10) && word("equation", "").contains("...") ? "no ellipsis" : "";
  }

  const NodeFacts& facts_;
  const Node& node_;
  Version version_;
};

}  // namespace

std::optional<Restriction> broken_restriction(const NodeFacts& facts, Version version) {
  Restriction restriction{.need = Checker(facts, version).need()};
  if (restriction.need.empty()) return std::nullopt;
  if (facts.node.op_type.ends_with("uantizeLinear")) restriction.help = "quantise symmetrically, to int8";
  return restriction;
}

}  // namespace assay::engines::tensorrt
