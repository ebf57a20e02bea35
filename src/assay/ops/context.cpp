#include "assay/ops/context.h"

#include <algorithm>

#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

// A shape that is an input's elements has at most this many axes.
constexpr int64_t kMostAxes = 1024;

std::vector<Known> known_of(const std::vector<Estimate>& inputs) {
  std::vector<Known> known;
  for (const Estimate& input : inputs) {
    known.push_back({input ? Type::tensor(input.dtype, shape_of(input.dims())) : Type(), input.values, !input});
  }
  return known;
}

}  // namespace

ShapeContext::ShapeContext(const Node& node, int64_t opset, std::vector<Known> inputs)
    : node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      output_types_(node.outputs().size()),
      attributes_read_(node.attributes.size()) {
  if (node.outputs().empty()) invalid_model("it has no output");
}

template <class T>
T ShapeContext::attribute(std::string_view name, std::optional<T> fallback, std::string_view kind) {
  const Attribute* found = node_.attribute(name);
  if (found == nullptr) {
    if (!fallback) invalid_model("the attribute {} is missing", name);
    return *std::move(fallback);
  }
  ignore(name);
  const T* value = std::get_if<T>(&found->content);
  if (value == nullptr) invalid_model("the attribute {} must be {}", name, kind);
  return *value;
}

int64_t ShapeContext::integer(std::string_view name, std::optional<int64_t> fallback) {
  return attribute(name, fallback, "an integer");
}

double ShapeContext::number(std::string_view name, std::optional<float> fallback) {
  return attribute(name, fallback, "a float");
}

std::string ShapeContext::string(std::string_view name, std::optional<std::string> fallback) {
  return attribute(name, std::move(fallback), "a string");
}

Dims ShapeContext::integers(std::string_view name, std::optional<Dims> fallback) {
  return attribute(name, std::move(fallback), "a list of integers");
}

std::vector<float> ShapeContext::numbers(std::string_view name) {
  return attribute<std::vector<float>>(name, std::nullopt, "a list of floats");
}

std::vector<std::string> ShapeContext::strings(std::string_view name) {
  return attribute<std::vector<std::string>>(name, std::nullopt, "a list of strings");
}

Tensor ShapeContext::tensor(std::string_view name) {
  return attribute<StoredTensor>(name, std::nullopt, "a tensor").tensor;
}

std::string ShapeContext::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  std::string chosen = string(name, std::string(*choices.begin()));
  if (!std::ranges::contains(choices, chosen)) invalid_model("the attribute {} cannot be \"{}\"", name, chosen);
  return chosen;
}

void ShapeContext::ignore(std::string_view name) {
  if (const Attribute* found = node_.attribute(name)) attributes_read_[found - node_.attributes.data()] = true;
}

void ShapeContext::require_attributes_read() const {
  for (size_t i = 0; i < attributes_read_.size(); ++i) {
    if (!attributes_read_[i]) unsupported("the reference does not know the attribute {}", node_.attributes[i].name);
  }
}

// A function's caller may leave out an input that a node of its body names.
bool ShapeContext::has_input(size_t i) const {
  return i < inputs_.size() && node_.inputs()[i] != nullptr && !inputs_[i].is_left_out;
}

const Known& ShapeContext::known(size_t i) const {
  if (!has_input(i)) invalid_model("input {} is missing", i);
  return inputs_[i];
}

DType ShapeContext::dtype(size_t i) const {
  if (known(i).type.dtype == DType::kUndefined) throw NotKnown();
  return known(i).type.dtype;
}

const Shape& ShapeContext::shape(size_t i) const {
  const std::optional<Shape>& shape = known(i).type.shape;
  if (!shape) throw NotKnown();
  return *shape;
}

const Tensor& ShapeContext::elements(size_t i) const {
  if (!knows_elements(i)) throw NotKnown();
  return known(i).elements;
}

Dims ShapeContext::input_integers(size_t i) const {
  if (!is_integer(dtype(i))) invalid_model("input {} must hold integers, not {}", i, dtype(i));
  return integers_of(elements(i));
}

Shape ShapeContext::input_sizes(size_t i) const {
  const Dim count = product(shape(i));
  if (!count.is_number()) throw NotKnown();
  if (count.value() > kMostAxes) unsupported("input {} lists over {} axes", i, kMostAxes);
  return knows_elements(i) ? shape_of(input_integers(i)) : Shape(count.value(), Dim::unknown());
}

const Tensor& ShapeContext::single_element(size_t i) const {
  if (elements(i).size() != 1) invalid_model("input {} must be one value, not {}", i, to_text(shape(i)));
  return elements(i);
}

double ShapeContext::input_number(size_t i) const { return number_at(single_element(i), 0); }

int64_t ShapeContext::input_integer(size_t i) const { return integer_at(single_element(i), 0); }

std::optional<Dims> ShapeContext::moved_integers(std::string_view name, size_t i, int64_t since) {
  if (opset_ < since) return has(name) ? std::optional(integers(name)) : std::nullopt;
  return has_input(i) ? std::optional(input_integers(i)) : std::nullopt;
}

DType ShapeContext::common_dtype(size_t first, size_t last) const {
  for (size_t i = first + 1; i < std::min(last, input_count()); ++i) {
    if (has_input(i) && dtype(i) != dtype(first)) {
      invalid_model("inputs {} and {} must have one type, but are {} and {}", first, i, dtype(first), dtype(i));
    }
  }
  return dtype(first);
}

void ShapeContext::require_float(size_t i) const {
  if (!is_float(dtype(i))) unsupported("the reference computes it on floats only, not on {}", dtype(i));
}

void ShapeContext::require_rank(size_t i, int64_t least, int64_t most) const {
  if (rank(i) >= least && rank(i) <= most) return;
  const std::string_view bound = rank(i) < least ? "at least " : "at most ";
  invalid_model("input {} has the shape {}, but needs {}{} axes", i, to_text(shape(i)), least == most ? "" : bound,
                rank(i) < least ? least : most);
}

void ShapeContext::set_type(DType dtype, Shape shape, size_t i) {
  if (const auto dims = dims_of(shape)) std::ignore = count_of(*dims);
  if (i < output_count()) output_types_[i] = Type::tensor(dtype, std::move(shape));
}

EvalContext::EvalContext(const Node& node, int64_t opset, std::vector<Estimate> inputs, const Profile* profile)
    : ShapeContext(node, opset, known_of(inputs)),
      inputs_(std::move(inputs)),
      outputs_(output_count()),
      profile_(profile) {}

const Estimate& EvalContext::input(size_t i) const {
  if (!has_input(i)) invalid_model("input {} is missing", i);
  return inputs_[i];
}

std::vector<Estimate> EvalContext::inputs() const {
  std::vector<Estimate> given = inputs_;
  std::erase_if(given, [](const Estimate& input) { return !input; });
  return given;
}

Dims EvalContext::output_dims(size_t i) const {
  std::optional<Dims> dims = output_type(i).dims();
  if (!dims) throw std::logic_error("a shape rule left a size unknown");
  return *std::move(dims);
}

Rounding EvalContext::rounding(DType dtype) const {
  return profile_ != nullptr ? Rounding(*profile_, dtype) : Rounding();
}

void EvalContext::set_output(Estimate result, size_t i) {
  if (!has_output(i)) return;
  result.dtype = output_dtype(i);
  if (result.values.dtype() != result.dtype && !(is_float(result.dtype) && result.values.dtype() == DType::kFloat64)) {
    result.values = result.rounded();
  }
  const std::optional<Dims> dims = output_type(i).dims();
  outputs_[i] = dims ? result.reshaped(*dims) : std::move(result);
}

}  // namespace assay::ops
