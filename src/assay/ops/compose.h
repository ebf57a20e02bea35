#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "assay/ops/op.h"

// An operator that is written in terms of others. One function gives its shapes, values, error bars and cost.
namespace assay::ops {

// An input or intermediate tensor. While shapes are inferred, only a constant has an estimate.
struct Item {
  Type type;
  Estimate estimate;

  Item() = default;  // an omitted optional input
  Item(Type its_type, Estimate its_estimate) : type(std::move(its_type)), estimate(std::move(its_estimate)) {}
  explicit Item(const Estimate& known) : Item(Known::of(known).type, known) {}
  explicit Item(const Tensor& constant) : Item(Estimate(constant)) {}

  explicit operator bool() const { return type.is_tensor(); }
  [[nodiscard]] DType dtype() const { return type.dtype; }
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] int64_t rank() const { return std::ssize(shape()); }
};

using Attributes = std::vector<Attribute>;

Attribute with(std::string name, int64_t value);
Attribute with(std::string name, Dims values);
Attribute with_number(std::string name, double value);
Attribute with_text(std::string name, std::string value);

// A constant vector of int64.
Item list(const Dims& values);

class Composer {
 public:
  explicit Composer(ShapeContext& shapes) : c(shapes) {}
  explicit Composer(EvalContext& values) : c(values), values_(&values) {}

  // False while only shapes are inferred.
  [[nodiscard]] bool computes() const { return values_ != nullptr; }
  [[nodiscard]] bool wants_bars() const {
    return computes() && values_->rounding_mode().kind == RoundingMode::Kind::kBars;
  }

  // One of the node's inputs. The Item is empty if that input is omitted.
  [[nodiscard]] Item input(size_t i) const;
  // Those of its attributes that are among `names`, for passing on.
  Attributes attributes(std::initializer_list<std::string_view> names);
  void set_output(const Item& item, size_t i = 0);

  // Applies an operator of the newest opset. The first form returns its first output, and several() returns them all.
  Item operator()(std::string_view op_name, const std::vector<Item>& inputs, Attributes attributes = {});
  std::vector<Item> several(size_t outputs, std::string_view op_name, const std::vector<Item>& inputs,
                            Attributes attributes = {});

  // Throws unless the numbers of elements can be equal.
  static Item reshape(const Item& x, const Shape& shape);
  static Item number(const Item& like, double value);
  Item transpose(const Item& x, Dims permutation);
  Item cast(const Item& x, DType to);
  // The positions [first, last) of an axis.
  Item slice(const Item& x, int64_t axis, const Dim& first, const Dim& last);
  // Conv, with the node's own window and groups.
  Item conv(const Item& image, const Item& weights, const Item& bias = {});
  // x + addend, or x if that is left out.
  Item plus(const Item& x, const Item& addend);

  // A constant that depends on sizes or elements. `make` is called only when the node is computed.
  Item made(DType dtype, const Shape& shape, const std::function<Tensor(const Dims&)>& make) const;
  [[nodiscard]] Item zeros(DType dtype, const Shape& shape) const;

  // x, with any value allowed at the places of [batch, ..., place, last axis] for which `is_open` holds. With
  // `is_final`, x is an output of the model, and nothing is computed from it.
  [[nodiscard]] Item with_open_rows(Item x, const std::function<bool(int64_t sample, int64_t place)>& is_open,
                                    bool is_final = false) const;

  // What follows is exact in any engine: sums of integers, which the reference holds in float64.
  void compute_exactly() { is_exact_ = true; }

  // Ends one step of an operator of Kind::kSteps.
  [[nodiscard]] Item settle(const Item& x) const;

  ShapeContext& c;  // NOLINT(*-non-private-member-variables-in-classes): every composition reads it

 private:
  EvalContext* values_ = nullptr;
  Dim cost_;
  bool is_exact_ = false;
};

Op composite(std::string_view name, int64_t since, const std::function<void(Composer&)>& compose);

}  // namespace assay::ops
