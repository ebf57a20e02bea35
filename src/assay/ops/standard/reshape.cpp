#include <algorithm>
#include <utility>

#include "assay/ir/empty_axes.h"
#include "assay/ops/op.h"
#include "assay/ops/shapes.h"

// Operators that leave the elements as they are.
namespace assay::ops {
namespace {

void pass_on(EvalContext& c) { c.set_output(c.input(0)); }

// A size that is computed copies the input's too, where it turns out to be 0. That does not matter if the node then
// fails, as it does when the input is empty and no other size of the result can be.
Dim computed_size(const Shape& from, Shape wanted, size_t axis) {
  Dim size = std::exchange(wanted[axis], 1);
  if (axis >= from.size() || is_at_least(size, 1)) return size;
  const bool fails = std::ranges::all_of(wanted, [](const Dim& other) { return is_at_least(other, 1); }) &&
                     vanishes_with(product(from), size);
  return fails ? size : nonzero_or(size, from[axis]);
}

// A 0 copies the input's size, and one -1 takes what is left.
void infer_reshape(ShapeContext& c) {
  const Shape wanted = c.input_sizes(1);
  const bool keeps_zero = c.flag("allowzero");
  const auto mismatch = [&] { invalid_model("it cannot reshape {} to {}", to_text(c.shape(0)), to_text(wanted)); };

  Shape shape = wanted;
  Dim* open = nullptr;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0 && !keeps_zero) {
      if (i >= c.shape(0).size()) mismatch();
      shape[i] = c.shape(0)[i];
    } else if (shape[i].is_number() && shape[i].value() < 0) {
      if (shape[i] != -1 || open != nullptr) mismatch();
      *(open = &shape[i]) = 1;
    } else if (!shape[i].is_number() && !keeps_zero) {
      shape[i] = computed_size(c.shape(0), wanted, i);
    }
  }
  if (open != nullptr) {
    if (product(shape) == 0) mismatch();
    *open = product(c.shape(0)) / product(shape);
  }
  if (conflict(product(shape), product(c.shape(0)))) mismatch();
  c.set_type(c.dtype(0), shape);
}

void infer_flatten(ShapeContext& c) {
  const int64_t rank = c.rank(0);
  const int64_t given = c.integer("axis", 1);
  const int64_t axis = given == rank ? rank : axis_in(given, rank);
  c.set_type(c.dtype(0), {product(part_of(c.shape(0), 0, axis)), product(part_of(c.shape(0), axis, rank))});
}

// Without axes, all those of size 1 go.
void infer_squeeze(ShapeContext& c) {
  const std::optional<Dims> axes = c.moved_integers("axes", 1, 13);
  const bool all = !axes || (axes->empty() && c.opset() < 13);
  const std::vector<bool> listed = axes_in(axes.value_or(Dims{}), c.rank(0));
  Shape shape;
  for (size_t i = 0; i < listed.size(); ++i) {
    const Dim& dim = c.shape(0)[i];
    if (all && !dim.is_number()) throw NotKnown();
    if (listed[i] && conflict(dim, 1)) invalid_model("axis {} of {} is not of size 1", i, to_text(c.shape(0)));
    if (all ? dim != 1 : !listed[i]) shape.push_back(dim);
  }
  c.set_type(c.dtype(0), shape);
}

void infer_unsqueeze(ShapeContext& c) {
  const std::optional<Dims> axes = c.moved_integers("axes", 1, 13);
  if (!axes) invalid_model("its axes are missing");
  const std::vector<bool> added = axes_in(*axes, c.rank(0) + std::ssize(*axes));
  if (std::ranges::count(added, true) != std::ssize(*axes)) invalid_model("the axes {} repeat", to_text(*axes));
  Shape shape;
  auto next = c.shape(0).begin();
  for (const bool is_added : added) shape.push_back(is_added ? 1 : *next++);
  c.set_type(c.dtype(0), shape);
}

void infer_identity(ShapeContext& c) { c.set_type(c.type(0)); }

const Register kReshapeOps{Kind::kMove,
                           {
                               {.name = "Identity", .infer = infer_identity, .evaluate = pass_on},
                               {.name = "Reshape", .since = 5, .infer = infer_reshape, .evaluate = pass_on},
                               {.name = "Flatten", .infer = infer_flatten, .evaluate = pass_on},
                               {.name = "Squeeze", .infer = infer_squeeze, .evaluate = pass_on},
                               {.name = "Unsqueeze", .infer = infer_unsqueeze, .evaluate = pass_on},

                           }};

}  // namespace
}  // namespace assay::ops
