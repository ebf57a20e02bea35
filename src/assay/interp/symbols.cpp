#include "assay/interp/symbols.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "assay/base/error.h"
#include "assay/tensor/elements.h"

namespace assay::interp {
namespace {

using ops::Known;
using ops::ShapeContext;
using Operands = std::span<const Dim>;

constexpr int64_t kMostElements = 64;
// A float scales a size exactly if it is a multiple of this one's inverse.
constexpr int64_t kFinestScale = 1024;

// Those that are not known are unknown sizes.
Shape sizes_in(const Known& value, int64_t multiplier = 1) {
  const int64_t count = count_of(value.type.dims().value_or(Dims{}));
  if (value.sizes) return *value.sizes;
  if (!value.elements || !is_numeric(value.type.dtype)) return Shape(count, Dim::unknown());
  if (!is_float(value.type.dtype)) return shape_of(integers_of(value.elements));
  Shape sizes;
  for (double number : numbers_of(value.elements)) {
    number *= static_cast<double>(multiplier);
    const bool is_whole = std::abs(number) < 0x1p31 && number == std::floor(number);
    sizes.push_back(is_whole ? static_cast<int64_t>(number) : Dim::unknown());
  }
  return sizes;
}

// A test must hold for an empty axis too, since a branch may hang on it.
Dim is_less(const Dim& a, const Dim& b) {
  if (!a.is_number() && is_at_least(b, INT32_MAX) && !a.is_unknown()) return 1;
  if (is_at_least(a, b, 0)) return 0;
  return is_at_least(b, a + 1, 0) ? 1 : Dim::unknown();
}

Dim either_holds(const Dim& a, const Dim& b) { return a == 1 || b == 1 ? 1 : a + b; }

Dim differ(const Dim& a, const Dim& b) { return either_holds(is_less(a, b), is_less(b, a)); }

Dim truncated(const Dim& a, const Dim& b) {
  if (b == 0 || !is_at_least(b, 0)) return Dim::unknown();
  if (is_at_least(a, 0) || is_same(a / b * b, a)) return a / b;
  return is_at_least(0, a) ? 0 - (0 - a) / b : Dim::unknown();
}

Dim chosen(Operands x) {
  if (x[0].is_number()) return x[0] != 0 ? x[1] : x[2];
  return x[1] == x[2] ? x[1] : Dim::unknown();
}

const std::map<std::string_view, Dim (*)(Operands)> kFormulas{
    {"Add", [](Operands x) { return x[0] + x[1]; }},
    {"Sub", [](Operands x) { return x[0] - x[1]; }},
    {"Mul", [](Operands x) { return x[0] * x[1]; }},
    {"Div", [](Operands x) { return truncated(x[0], x[1]); }},
    {"Mod", [](Operands x) { return is_at_least(x[0], 0) ? x[0] - truncated(x[0], x[1]) * x[1] : Dim::unknown(); }},
    {"Neg", [](Operands x) { return 0 - x[0]; }},
    {"Abs", [](Operands x) { return larger(x[0], 0 - x[0]); }},
    {"Relu", [](Operands x) { return larger(x[0], 0); }},
    {"Min", [](Operands x) { return std::ranges::fold_left(x, x[0], smaller); }},
    {"Max", [](Operands x) { return std::ranges::fold_left(x, x[0], larger); }},
    {"Less", [](Operands x) { return is_less(x[0], x[1]); }},
    {"Greater", [](Operands x) { return is_less(x[1], x[0]); }},
    {"LessOrEqual", [](Operands x) { return 1 - is_less(x[1], x[0]); }},
    {"GreaterOrEqual", [](Operands x) { return 1 - is_less(x[0], x[1]); }},
    {"Equal", [](Operands x) { return 1 - differ(x[0], x[1]); }},
    {"Xor", [](Operands x) { return differ(x[0], x[1]); }},
    {"Not", [](Operands x) { return 1 - x[0]; }},
    {"Or", [](Operands x) { return either_holds(x[0], x[1]); }},
    {"And", [](Operands x) { return 1 - either_holds(1 - x[0], 1 - x[1]); }},
    {"Where", chosen},
};

const std::set<std::string_view> kMoves{"Concat",   "Expand",  "Flatten",   "Gather",   "GatherElements",
                                        "GatherND", "Reshape", "ScatterND", "Slice",    "Split",
                                        "Squeeze",  "Tile",    "Transpose", "Identity", "Unsqueeze"};

Shape applied(const ShapeContext& c, const std::vector<Shape>& inputs, Dim (*formula)(Operands)) {
  const Dims dims = c.output_type().dims().value_or(Dims{});
  std::vector<Shape> operands(count_of(dims));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Dims offsets = offsets_of(dims, broadcast_strides(c.type(i).dims().value_or(Dims{}), dims.size()));
    for (size_t at = 0; at < offsets.size(); ++at) operands[at].push_back(inputs[i].at(offsets[at]));
  }
  Shape results;
  for (Shape& each : operands) {
    while (each.size() < 3) each.push_back(each.at(0));  // An invalid node may have too few.
    results.push_back(formula(each));
  }
  return results;
}

// The reference moves the sizes' numbers in a list, so that no move needs a second rule.
void move(ShapeContext& c, const Setting& setting, std::vector<Known>& outputs) {
  const Node& node = c.node();
  Shape list;
  Frame frame;
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (!c.has_input(i)) continue;
    const bool is_data = i == 0 || node.is("Concat") || (i == 2 && node.is("ScatterND"));
    Tensor tensor = c.known(i).elements;
    if (is_data) {
      const Shape sizes = sizes_in(c.known(i));
      Dims numbers;
      for (const Dim& size : sizes) {
        numbers.push_back(std::ssize(list));
        list.push_back(size);
      }
      tensor = tensor_of(DType::kInt64, c.type(i).dims().value_or(Dims{}), numbers);
    }
    if (!tensor || node.attribute("reduction") != nullptr) return;
    frame.set(*node.inputs()[i], Estimate(tensor));
  }
  const std::vector<Estimate> moved = evaluate(node, frame, setting);
  for (size_t i = 0; i < moved.size(); ++i) {
    if (!moved[i]) continue;
    Shape sizes;
    for (const int64_t number : integers_of(moved[i].values)) sizes.push_back(list.at(number));
    give_sizes(outputs[i], sizes);
  }
}

// Floor, Ceil and Cast, which also end a fraction.
void convert_sizes(const ShapeContext& c, Known& output) {
  const int64_t divisor = c.known(0).divisor;
  Shape sizes = sizes_in(c.known(0));
  if (c.node().is("Cast") && is_float(output.type.dtype)) return give_sizes(output, sizes, divisor);
  for (Dim& size : sizes) {
    if (output.type.dtype == DType::kBool) {
      size = differ(size, 0);
    } else {
      size =
          c.node().is("Cast") ? truncated(size, divisor) : (size + (c.node().is("Ceil") ? divisor - 1 : 0)) / divisor;
    }
  }
  give_sizes(output, sizes);
}

// A size times, or over, a float that is known.
void scale(const ShapeContext& c, Known& output) {
  const size_t other = c.knows_elements(1) ? 1 : 0;
  const Known& size = c.known(1 - other);
  if (!c.knows_elements(other) || size.divisor > INT32_MAX) return;
  std::vector<Shape> inputs(2, sizes_in(size));
  if (c.node().is("Mul")) {
    inputs[other] = sizes_in(c.known(other), kFinestScale);
    return give_sizes(output, applied(c, inputs, kFormulas.at("Mul")), size.divisor * kFinestScale);
  }
  const Shape divisors = sizes_in(c.known(other));
  if (other == 1 && divisors.size() == 1 && divisors[0].is_number() && divisors[0].value() > 0)
    give_sizes(output, inputs[0], size.divisor * divisors[0].value());
}

void follow(ShapeContext& c, const Setting& setting, std::vector<Known>& outputs) {
  const Node& node = c.node();
  const bool of_floats = is_float(outputs[0].type.dtype);
  if (node.is("Cast") || node.is("Floor") || node.is("Ceil")) return convert_sizes(c, outputs[0]);
  if (of_floats && (node.is("Div") || (node.is("Mul") && (c.knows_elements(0) || c.knows_elements(1)))))
    return scale(c, outputs[0]);
  std::vector<Shape> inputs;
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (c.has_input(i) && c.known(i).divisor != 1) return;
    if (c.has_input(i)) inputs.push_back(sizes_in(c.known(i)));
  }
  if (kMoves.contains(node.op_type)) return move(c, setting, outputs);
  if (const auto formula = kFormulas.find(node.op_type); formula != kFormulas.end())
    return give_sizes(outputs[0], applied(c, inputs, formula->second));
  if (product(c.output_type().shape.value_or(Shape{})) != 1) return;
  if (node.is("ReduceProd")) give_sizes(outputs[0], {product(inputs[0])});
  if (node.is("ReduceSum")) give_sizes(outputs[0], {std::ranges::fold_left(inputs[0], Dim(), std::plus{})});
}

// A narrower one may not hold a size.
bool holds_sizes(const Type& type) {
  return is_small(type) &&
         (type.dtype == DType::kBool || (bits_of(type.dtype) >= 32 && (is_signed(type.dtype) || is_float(type.dtype))));
}

}  // namespace

bool is_small(const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return dims && count_of(*dims) <= kMostElements;
}

void give_sizes(Known& value, Shape sizes, int64_t divisor) {
  if (std::ranges::all_of(sizes, [&](const Dim& size) { return is_same(size / divisor * divisor, size); })) {
    for (Dim& size : sizes) size = size / divisor;
    divisor = 1;
  }
  if (const std::optional<Dims> numbers = dims_of(sizes); numbers && divisor == 1) {
    value.elements = tensor_of(value.type.dtype, value.type.dims().value_or(Dims{}), *numbers);
  } else if (!std::ranges::all_of(sizes, &Dim::is_unknown)) {
    value.sizes = std::move(sizes);
    value.divisor = divisor;
  }
}

void follow_sizes(ShapeContext& c, const Setting& setting, std::vector<Known>& outputs) {
  bool has_sizes = false;
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (!c.has_input(i)) continue;
    if (!holds_sizes(c.type(i))) return;
    has_sizes |= c.known(i).sizes.has_value() || (c.knows_elements(i) && !is_float(c.type(i).dtype));
  }
  const bool is_standard = canonical_domain(c.node().domain).empty();
  if (!has_sizes || !is_standard || !std::ranges::all_of(outputs, holds_sizes, &Known::type)) return;
  try {
    follow(c, setting, outputs);
  } catch (const Error& error) {
    // Arithmetic that overflows wraps, and is valid. An index outside a shape is not.
    if (c.node().is("Gather") && error.cause() == Cause::kInvalidModel) throw;
  }
}

}  // namespace assay::interp
