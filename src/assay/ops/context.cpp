#include "assay/ops/context.h"

#include <algorithm>

#include "assay/ops/approx.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

// A shape that is an input's elements has at most this many axes.
constexpr int64_t kMostAxes = 1024;

std::vector<Known> known_of(const std::vector<Estimate>& inputs) {
  std::vector<Known> known;
  std::ranges::transform(inputs, std::back_inserter(known), Known::of);
  return known;
}

}  // namespace

Known Known::of(const Estimate& estimate) {
  if (!estimate) return {.is_left_out = true};
  Type type = Type::of(estimate.values);
  if (type.is_tensor()) type.dtype = estimate.dtype;
  return {.type = std::move(type), .elements = estimate.values, .is_in_doubt = estimate.is_in_doubt()};
}

ShapeContext::ShapeContext(const Node& node, int64_t opset, std::vector<Known> inputs, GraphInferrer inferrer)
    : node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      output_types_(node.outputs().size()),
      inferrer_(std::move(inferrer)),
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

const Graph& ShapeContext::graph(std::string_view name) {
  return *attribute<std::shared_ptr<Graph>>(name, std::nullopt, "a graph");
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

const Type& ShapeContext::tensor_type(size_t i) const {
  if (type(i).kind == Type::Kind::kUnknown) throw NotKnown();
  if (!type(i).is_tensor()) invalid_model("input {} must be a tensor, but is {}", i, type(i).to_text());
  return type(i);
}

DType ShapeContext::dtype(size_t i) const {
  if (tensor_type(i).dtype == DType::kUndefined) throw NotKnown();
  return known(i).type.dtype;
}

const Shape& ShapeContext::shape(size_t i) const {
  const std::optional<Shape>& shape = tensor_type(i).shape;
  if (!shape) throw NotKnown();
  return *shape;
}

const Tensor& ShapeContext::elements(size_t i) const {
  if (!knows_elements(i)) throw NotKnown();
  if (known(i).is_in_doubt) near_tie();
  std::ignore = tensor_type(i);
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
  if (knows_elements(i)) return shape_of(input_integers(i));
  const Known& input = known(i);
  return input.sizes && input.divisor == 1 ? *input.sizes : Shape(count.value(), Dim::unknown());
}

std::optional<Shape> ShapeContext::moved_sizes(std::string_view name, size_t i, int64_t since) {
  if (opset_ >= since && has_input(i) && !knows_elements(i)) return input_sizes(i);
  return moved_integers(name, i, since).transform([](const Dims& dims) { return shape_of(dims); });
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
  set_type(Type::tensor(dtype, std::move(shape)), i);
}

void ShapeContext::set_type(Type type, size_t i) {
  if (i < output_count()) output_types_[i] = std::move(type);
}

std::optional<GraphTypes> ShapeContext::infer_graph(const Graph& graph, const std::vector<Type>& inputs) const {
  if (graph.inputs.size() != inputs.size()) {
    invalid_model("its subgraph takes {}, and gets {}", counted(std::ssize(graph.inputs), "input"), inputs.size());
  }
  return inferrer_ ? std::optional(inferrer_(graph, inputs)) : std::nullopt;
}

EvalContext::EvalContext(const Node& node, int64_t opset, std::vector<Estimate> inputs,
                         const RoundingMode& rounding_mode, GraphRunner runner)
    : ShapeContext(node, opset, known_of(inputs)),
      inputs_(std::move(inputs)),
      outputs_(output_count()),
      rounding_mode_(rounding_mode),
      runner_(std::move(runner)) {}

void EvalContext::admit_inputs() {
  for (Estimate& input : inputs_) input = rounding_mode_.admit(std::move(input));
}

std::vector<Estimate> EvalContext::run_graph(const Graph& graph, std::vector<Estimate> inputs) const {
  return runner_(graph, std::move(inputs));
}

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

void EvalContext::set_open_output(Estimate result, std::function<std::string(const Tensor&)> objection, size_t i) {
  if (rounding_mode_.kind == RoundingMode::Kind::kNoise)
    unsupported("it has several right results, and the engine does not show which");
  if (rounding_mode_.kind == RoundingMode::Kind::kBars && has_output(i)) {
    result.objection = [objection = std::move(objection), dims = output_type(i).dims()](const Tensor& got) {
      if (dims && got.dims() != *dims)
        return text("the engine gives the shape {}, the reference {}", to_text(got.dims()), to_text(*dims));
      return objection(got);
    };
    has_output_variance_ = true;
  }
  set_output(std::move(result), i);
}

void EvalContext::leave_unjudged(const std::string& reason) const {
  if (rounding_mode_.computes_variance()) unsupported("{}", reason);
}

void EvalContext::set_output(Estimate result, size_t i) {
  has_output_variance_ |= static_cast<bool>(result.variance);
  if (!has_output(i)) return;
  if (!output_type(i).is_tensor()) {
    outputs_[i] = std::move(result);
    return;
  }
  result.dtype = output_dtype(i);
  if (result.is_in_doubt() && max_of(Vec::read(result.variance, 0, result.variance.size())) <= 0) result.variance = {};
  if (result.values.dtype() != result.dtype && !(is_float(result.dtype) && result.values.dtype() == DType::kFloat64)) {
    result.values = result.rounded();
  }
  const std::optional<Dims> dims = output_type(i).dims();
  outputs_[i] = dims ? result.reshaped(*dims) : std::move(result);
}

}  // namespace assay::ops
