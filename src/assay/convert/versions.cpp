#include <algorithm>
#include <array>
#include <ranges>

#include "assay/convert/steps.h"
#include "assay/ops/shapes.h"
#include "assay/rewrite/layouts.h"
#include "assay/tensor/elements.h"

// What changed in each operator, from opset 7 on.
namespace assay::conversion {
namespace {

struct Versions {
  int64_t from, to;

  [[nodiscard]] bool rises_to(int64_t opset) const { return from < opset && to >= opset; }
  [[nodiscard]] bool falls_below(int64_t opset) const { return from >= opset && to < opset; }
};

// An attribute that became an input.
struct MovedAttribute {
  enum class Form : uint8_t { kIntegers, kInteger, kListOfOne, kNumber, kFloat, kFloats };

  std::string_view op_type, attribute;
  size_t input;
  int64_t since;
  Form form = Form::kIntegers;
};

using enum MovedAttribute::Form;
constexpr auto kMovedAttributes = std::to_array<MovedAttribute>({
    {"Clip", "min", 1, 11, kNumber},
    {"Clip", "max", 2, 11, kNumber},
    {"DFT", "axis", 2, 20, kInteger},
    {"Dropout", "ratio", 1, 12, kFloat},
    {"Pad", "pads", 1, 11},
    {"Pad", "value", 2, 11, kNumber},
    {"Slice", "starts", 1, 10},
    {"Slice", "ends", 2, 10},
    {"Slice", "axes", 3, 10},
    {"Split", "split", 1, 13},
    {"Squeeze", "axes", 1, 13},
    {"TopK", "k", 1, 10, kListOfOne},
    {"Unsqueeze", "axes", 1, 13},
    {"Upsample", "scales", 1, 9, kFloats},
});

void move(Writer& w, Step& s, const MovedAttribute& m, const Versions& v) {
  rewrite::Patch& p = w.patch;
  if (v.rises_to(m.since) && s.find(m.attribute) != nullptr) {
    const Dims integers = s.get(m.attribute, Dims{s.get(m.attribute, int64_t{0})});
    const std::vector<double> numbers(std::from_range, s.get(m.attribute, std::vector{s.get(m.attribute, 0.0F)}));
    const Dims dims = m.form == kInteger || m.form == kNumber || m.form == kFloat
                          ? Dims{}
                          : Dims{std::ssize(m.form == kFloats ? Dims(numbers.size()) : integers)};
    const DType dtype = m.form == kNumber ? p.dtype(s.input(0)) : DType::kFloat32;
    if (dtype == DType::kUndefined) unsupported("the type of its input is not known");
    s.set_input(m.input, p.weight(m.form < kNumber ? tensor_of(DType::kInt64, dims, integers)
                                                   : tensor_of(dtype, dims, numbers)));
    s.erase(m.attribute);
  }
  if (!v.falls_below(m.since) || s.input(m.input) == nullptr) return;
  const Tensor given = w.constant(s, m.input);
  const std::string name(m.attribute);
  s.inputs[m.input] = nullptr;
  if (given.size() == 0) return;
  if (m.form == kIntegers) s.set({name, integers_of(given)});
  if (m.form == kInteger) s.set({name, integer_at(given, 0)});
  if (m.form == kFloat) s.set({name, static_cast<float>(number_at(given, 0))});
}

// Before opset 13 these worked on all the axes from `axis` on.
std::optional<Values> adapt_softmax(Writer& w, Step& s, const Versions& v) {
  Value* x = s.input(0);
  const auto given = s.get<int64_t>("axis", v.from < 13 ? 1 : -1);
  s.set({"axis", given});
  if (given == -1 || ops::axis_in(given, w.rank(x)) == w.rank(x) - 1) return std::nullopt;
  const int64_t axis = ops::axis_in(given, w.rank(x));
  const auto along_last = [&](Value* y) { return w(s.op_type, {y}, {{"axis", int64_t{-1}}}); };
  if (v.from < 13) {
    Value* flat = along_last(w("Flatten", {x}, {{"axis", axis}}));
    Value* shape = w("Shape", {x});
    return Values{w("Reshape", {rewrite::emulate_allowzero(w.patch, flat, shape), shape})};
  }
  const Attribute swap{"perm", ops::swap_with_last(axis, w.rank(x))};
  return Values{w("Transpose", {along_last(w("Transpose", {x}, {swap}))}, {swap})};
}

void adapt_resize(Writer& w, Step& s, const Versions& v) {
  rewrite::Patch& p = w.patch;
  if (v.rises_to(11)) {
    s.inputs = {s.input(0), nullptr, s.input(1)};
    s.set({"coordinate_transformation_mode", std::string("asymmetric")});
    s.set({"nearest_mode", std::string("floor")});
    if (s.get<std::string>("mode", "") == "bilinear") s.set({"mode", std::string("linear")});
  }
  if (v.falls_below(18) && s.find("axes") != nullptr) {
    if (s.get("axes", Dims{}) != ops::indices_below(w.rank(s.input(0))))
      unsupported("in opset {}, Resize has no axes", v.to);
    s.erase("axes");
  }
  if (const auto mode = s.get<std::string>("coordinate_transformation_mode", "");
      (v.falls_below(19) && mode == "half_pixel_symmetric") || (v.rises_to(13) && mode == "tf_half_pixel_for_nn"))
    unsupported("in opset {}, Resize has no {}", v.to, mode);
  for (const size_t input : {1, 2}) {
    const bool is_empty = s.input(input) != nullptr && p.shape(s.input(input)) == Shape{0};
    if (v.to >= 13 && is_empty) s.inputs[input] = nullptr;
    if (v.to < 13 && s.input(input) == nullptr) s.set_input(input, p.weight(Tensor::zeros(DType::kFloat32, {0})));
  }
}

void adapt_split(Writer& w, Step& s, const Versions& v) {
  const auto count = static_cast<int64_t>(s.outputs);
  if (v.rises_to(18) && s.input(1) == nullptr && s.find("split") == nullptr) s.set({"num_outputs", count});
  if (!v.falls_below(18) || s.find("num_outputs") == nullptr) return;
  s.erase("num_outputs");
  const Dim size =
      w.patch.shape(s.input(0)).value_or(Shape{}).at(ops::axis_in(s.get<int64_t>("axis", 0), w.rank(s.input(0))));
  if (is_same(size / count * count, size)) return;
  if (!size.is_number()) unsupported("in opset {}, Split needs a size that is known, or that divides evenly", v.to);
  Dims sizes(count, (size.value() + count - 1) / count);
  sizes.back() = size.value() - sizes[0] * (count - 1);
  s.set_input(1, w.patch.integers(sizes));
}

void adapt_pad(Writer& w, Step& s) {
  const int64_t rank = w.rank(s.input(0));
  const Dims given = integers_of(w.constant(s, 1));
  const Dims axes = integers_of(w.constant(s, 3));
  Dims pads(2 * rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[ops::axis_in(axes[i], rank)] = given.at(i);
    pads[ops::axis_in(axes[i], rank) + rank] = given.at(i + axes.size());
  }
  s.inputs = {s.input(0), w.patch.integers(pads), s.input(2)};
}

void rename_mode(Step& s, const Versions& v) {
  const auto mode = s.get<std::string>("mode", "");
  if (v.rises_to(20) && mode.starts_with("bi")) s.set({"mode", mode.substr(2)});
  if (v.falls_below(20) && (mode == "linear" || mode == "cubic")) s.set({"mode", "bi" + mode});
}

// The coefficients were 25/46 and 21/46 until they became attributes, with other defaults.
std::optional<Values> adapt_hamming(Writer& w, Step& s, const Versions& v) {
  constexpr float kAlpha = 25.0F / 46;
  constexpr float kBeta = 21.0F / 46;
  if (v.rises_to(29)) {
    s.set({"alpha", kAlpha});
    s.set({"beta", kBeta});
    return std::nullopt;
  }
  if (s.get("alpha", 0.54F) != kAlpha || s.get("beta", 0.46F) != kBeta)
    return w.write_body(s, v.from, text("in opset {}, HammingWindow has other coefficients", v.to));
  s.erase("alpha");
  s.erase("beta");
  return std::nullopt;
}

// The remainder with the sign of the divisor, from that with the sign of the dividend.
Value* floored_remainder(Writer& w, Value* a, Value* b) {
  Value* zero = w.number(a, 0);
  Value* rest = w("Mod", {a, b}, {{"fmod", int64_t{1}}});
  Value* is_negative = w("Less", {b, zero});
  Value* is_opposed = w("Xor", {w("Less", {rest, zero}), is_negative});
  Value* sign = w("Where", {is_negative, w.number(a, -1), w.number(a, 1)});
  Value* moved = w("Where", {is_opposed, w("Add", {rest, b}), rest});
  return w("Where", {w("Not", {w("Equal", {rest, zero})}), moved, w("Mul", {w("Abs", {rest}), sign})});
}

// The forms that opsets 24 to 29 added to older operators.
std::optional<Values> adapt_late_forms(Writer& w, Step& s, const Versions& v) {
  rewrite::Patch& p = w.patch;
  const auto lost = [&](std::string_view op_type, int64_t opset) {
    return s.op_type == op_type && v.falls_below(opset);
  };
  const auto body = [&](std::string_view form) {
    return w.write_body(s, v.from, text("in opset {}, {} has no {}", v.to, s.op_type, form));
  };
  if (lost("Attention", 24) && s.input(6) != nullptr) return body("nonpad_kv_seqlen");
  if (lost("Mod", 28) && s.get<int64_t>("fmod", 0) == 0 && !is_integer(p.dtype(s.input(0))))
    return Values{floored_remainder(w, s.input(0), s.input(1))};
  if (lost("Gemm", 29) && p.rank(s.input(0)) != 2) return body("other rank than 2");
  if (lost("LinearAttention", 29) && s.outputs > 2) return body("output of all states");
  // The older one takes the variance in one pass and in the input's type, which loses digits.
  if (lost("MeanVarianceNormalization", 29)) return body("centred variance");
  if (lost("GatherND", 29) || lost("ScatterND", 29)) s.set_input(1, w.cast(s.input(1), DType::kInt64));
  return std::nullopt;
}

Value* constant_of(Writer& w, const Step& s) {
  const auto& content = s.attributes.at(0).content;
  if (const auto* one = std::get_if<int64_t>(&content)) return w.patch.weight(tensor_of(DType::kInt64, {}, Dims{*one}));
  if (const auto* many = std::get_if<Dims>(&content)) return w.patch.integers(*many);
  if (const auto* one = std::get_if<float>(&content)) return w.patch.number(DType::kFloat32, *one);
  if (const auto* stored = std::get_if<StoredTensor>(&content)) return w.patch.weight(stored->tensor);
  const auto* many = std::get_if<std::vector<float>>(&content);
  if (many == nullptr) unsupported("in opset {}, Constant has no attribute {}", w.patch.opset(), s.attributes[0].name);
  return w.patch.weight(tensor_of(DType::kFloat32, {std::ssize(*many)}, std::vector<double>(std::from_range, *many)));
}

}  // namespace

std::optional<Values> adapt(Writer& w, Step& s, int64_t from) {
  rewrite::Patch& p = w.patch;
  const Versions v{from, p.opset()};
  const auto is = [&](std::string_view op_type) { return s.op_type == op_type; };
  const auto crosses = [&](int64_t opset) { return v.rises_to(opset) || v.falls_below(opset); };
  Value* x = s.input(0);

  if (is("Constant")) return Values{constant_of(w, s)};
  if (is("Split")) adapt_split(w, s, v);
  if (is("Pad") && v.falls_below(18) && s.input(3) != nullptr) adapt_pad(w, s);
  if (is("Pad") && v.falls_below(19) && s.get<std::string>("mode", "") == "wrap")
    unsupported("in opset {}, Pad cannot wrap", v.to);
  if (is("DFT") && crosses(20) && s.find("axis") == nullptr && s.input(2) == nullptr) {
    from < 20 ? s.set({"axis", int64_t{1}}) : s.set_input(2, p.weight(tensor_of(DType::kInt64, {}, Dims{-2})));
  }
  if (is("Dropout") && v.falls_below(12) && s.input(2) != nullptr) {
    if (number_at(w.constant(s, 2), 0) != 0) unsupported("in opset {}, Dropout has no training mode", v.to);
    s.inputs.pop_back();
  }
  for (const MovedAttribute& m : kMovedAttributes) {
    if (is(m.op_type)) move(w, s, m, v);
  }
  if (s.op_type.starts_with("Reduce")) {
    const int64_t since = is("ReduceSum") ? 13 : 18;
    move(w, s, {"", "axes", 1, since}, v);
    if (v.falls_below(since) && s.find("axes") != nullptr) s.erase("noop_with_empty_axes");
  }
  if ((is("Softmax") || is("LogSoftmax") || is("Hardmax")) && crosses(13)) return adapt_softmax(w, s, v);
  if (is("Upsample") && v.to >= 10) s.op_type = "Resize";
  if (is("Resize")) adapt_resize(w, s, v);
  if (is("Scatter") && v.to >= 11) s.op_type = "ScatterElements";
  if (const auto reduction = s.get<std::string>("reduction", "");
      s.op_type.starts_with("Scatter") &&
      ((v.falls_below(18) && (reduction == "max" || reduction == "min")) || (v.falls_below(29) && reduction == "mean")))
    unsupported("in opset {}, {} has no reduction {}", v.to, s.op_type, reduction);
  if (is("GridSample")) rename_mode(s, v);
  if (is("RoiAlign") && v.rises_to(16)) s.set({"coordinate_transformation_mode", std::string("output_half_pixel")});
  if (is("RoiAlign") && v.falls_below(16)) {
    if (s.get<std::string>("coordinate_transformation_mode", "") != "output_half_pixel")
      unsupported("in opset {}, RoiAlign has no half pixels", v.to);
    s.erase("coordinate_transformation_mode");
  }
  if (const auto scales =
          s.op_type.ends_with("uantizeLinear") && v.falls_below(13) ? p.shape(s.input(1)) : std::nullopt) {
    if (product(*scales) != 1) unsupported("in opset {}, {} has one scale for the whole tensor", v.to, s.op_type);
    s.erase("axis");
  }
  if (is("Reshape") && v.falls_below(14) && s.get<int64_t>("allowzero", 0) != 0) {
    s.set_input(0, rewrite::emulate_allowzero(p, x, s.input(1)));
    s.erase("allowzero");
  }
  if (is("Shape") && v.falls_below(15) && !s.attributes.empty()) {
    return Values{w("Slice", {w("Shape", {x}), p.integers({s.get<int64_t>("start", 0)}),
                              p.integers({s.get<int64_t>("end", INT64_MAX)})})};
  }
  if (is("Pow") && v.falls_below(12)) s.set_input(1, w.cast(s.input(1), p.dtype(x)));
  if (is("Scan") && v.rises_to(9)) unsupported("Scan has no batch axis after opset 8");
  // Before opset 21 its scale and bias were for each group, and ONNX has withdrawn that form.
  if (is("GroupNormalization") && v.rises_to(21))
    unsupported("GroupNormalization has another meaning from opset 21 on");
  if (is("HammingWindow") && crosses(29)) return adapt_hamming(w, s, v);
  return adapt_late_forms(w, s, v);
}

}  // namespace assay::conversion
