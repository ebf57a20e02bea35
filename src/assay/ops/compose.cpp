#include "assay/ops/compose.h"

#include <utility>

#include "assay/ops/approx.h"
#include "assay/ops/run.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

namespace assay::ops {

const Shape& Item::shape() const {
  if (!*this) invalid_model("an input that it needs is missing");
  if (!type.shape) throw NotKnown();
  return *type.shape;
}

Attribute with(std::string name, int64_t value) { return {.name = std::move(name), .content = value}; }
Attribute with(std::string name, Dims values) { return {.name = std::move(name), .content = std::move(values)}; }
Attribute with_number(std::string name, double value) {
  return {.name = std::move(name), .content = static_cast<float>(value)};
}
Attribute with_text(std::string name, std::string value) {
  return {.name = std::move(name), .content = std::move(value)};
}

Item list(const Dims& values) { return Item(tensor_of(DType::kInt64, {std::ssize(values)}, values)); }

Item Composer::input(size_t i) const {
  if (!c.has_input(i)) return {};
  const Type type = Type::tensor(c.dtype(i), c.shape(i));
  return {type, values_ != nullptr ? values_->input(i) : Estimate(c.known(i).elements)};
}

Attributes Composer::attributes(std::initializer_list<std::string_view> names) {
  Attributes found;
  for (const std::string_view name : names) {
    c.ignore(name);
    if (const Attribute* attribute = c.node().attribute(name)) found.push_back(*attribute);
  }
  return found;
}

void Composer::set_output(const Item& item, size_t i) {
  c.set_type(item.type, i);
  if (values_ != nullptr) values_->set_output(item.estimate, i);
}

Item Composer::operator()(std::string_view op_name, const std::vector<Item>& inputs, Attributes attributes) {
  return several(1, op_name, inputs, std::move(attributes))[0];
}

std::vector<Item> Composer::several(size_t outputs, std::string_view op_name, const std::vector<Item>& inputs,
                                    Attributes attributes) {
  const Op* op = find_op(op_name, LoneNode::kOpset);
  if (op == nullptr) unsupported("the reference does not have the operator {}", op_name);
  const LoneNode node(op_name, std::move(attributes), inputs.size(), outputs);
  std::vector<Item> results;
  if (values_ != nullptr) {
    std::vector<Estimate> estimates;
    for (const Item& input : inputs) {
      if (is_exact_ && input.estimate.variance) near_tie();
      estimates.push_back(input.estimate);
    }
    EvalContext inner(*node, LoneNode::kOpset, std::move(estimates),
                      is_exact_ ? RoundingMode() : values_->rounding_mode());
    for (const Estimate& result : run(*op, inner)) results.emplace_back(result);
    return results;
  }
  std::vector<Known> known;
  for (const Item& input : inputs) known.push_back({input.type, input.estimate.values, !input});
  ShapeContext inner(*node, LoneNode::kOpset, std::move(known));
  op->infer(inner);
  c.set_cost(cost_ = cost_ + cost_of(*op, inner));
  for (size_t i = 0; i < outputs; ++i) results.emplace_back(inner.output_type(i), Estimate());
  return results;
}

Item Composer::reshape(const Item& x, const Shape& shape) {
  const std::optional<Dims> dims = dims_of(shape);
  if (conflict(product(shape), product(x.shape()))) {
    invalid_model("a tensor of {} does not have the layout {}", to_text(x.shape()), to_text(shape));
  }
  return {Type::tensor(x.dtype(), shape), x.estimate && dims ? x.estimate.reshaped(*dims) : Estimate()};
}

Item Composer::number(const Item& like, double value) {
  Estimate scalar(scalar_of(is_float(like.dtype()) ? DType::kFloat64 : like.dtype(), value));
  scalar.dtype = like.dtype();
  return Item(scalar);
}

Item Composer::transpose(const Item& x, Dims permutation) {
  return (*this)("Transpose", {x}, {with("perm", std::move(permutation))});
}

Item Composer::cast(const Item& x, DType to) { return (*this)("Cast", {x}, {with("to", std::to_underlying(to))}); }

Item Composer::slice(const Item& x, int64_t axis, const Dim& first, const Dim& last) {
  if (first.is_number() && last.is_number()) {
    return (*this)("Slice", {x, list({first.value()}), list({last.value()}), list({axis})});
  }
  Shape shape = x.shape();
  shape[axis_in(axis, x.rank())] = last - first;
  return {Type::tensor(x.dtype(), shape), {}};
}

Item Composer::conv(const Item& image, const Item& weights, const Item& bias) {
  return (*this)("Conv", {image, weights, bias},
                 attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
}

Item Composer::plus(const Item& x, const Item& addend) { return addend ? (*this)("Add", {x, addend}) : x; }

Item Composer::made(DType dtype, const Shape& shape, const std::function<Tensor(const Dims&)>& make) const {
  if (values_ == nullptr) return {Type::tensor(dtype, shape), {}};
  const Dims dims = dims_of(shape).value_or(Dims{});
  require_memory_for(byte_size(DType::kInt64, count_of(dims)));
  Estimate constant(make(dims));
  constant.dtype = dtype;
  return Item(constant);
}

Item Composer::zeros(DType dtype, const Shape& shape) const {
  return made(dtype, shape, [&](const Dims& dims) { return Tensor::zeros(dtype, dims); });
}

Item Composer::with_open_rows(Item x, const std::function<bool(int64_t, int64_t)>& is_open, bool is_final) const {
  if (values_ == nullptr || x.estimate.values.size() == 0) return x;
  // Bars from samples start from a run that has none, and must leave these places open too.
  if (const RoundingMode& mode = values_->rounding_mode();
      !mode.computes_variance() && !(is_final && mode.kind == RoundingMode::Kind::kValues))
    return x;
  const Dims dims = x.estimate.dims();
  const int64_t rows = count_of(dims) / dims.back();
  Tensor variance;
  for (int64_t row = 0; row < rows; ++row) {
    if (!is_open(row / (rows / dims[0]), row % dims.end()[-2])) continue;
    if (!variance) variance = x.estimate.variance ? x.estimate.variance.clone() : Tensor::zeros(DType::kFloat64, dims);
    std::fill_n(variance.mutable_data<double>() + row * dims.back(), dims.back(), kOpenVariance);
  }
  if (variance) x.estimate.variance = variance;
  return x;
}

Item Composer::settle(const Item& x) const {
  return values_ != nullptr ? Item(values_->rounding_mode().settle(x.estimate)) : x;
}

Op composite(std::string_view name, int64_t since, const std::function<void(Composer&)>& compose) {
  const auto run_on = [compose](auto& context) {
    Composer composer(context);
    compose(composer);
  };
  return {.name = name, .since = since, .infer = run_on, .evaluate = run_on};
}

}  // namespace assay::ops
