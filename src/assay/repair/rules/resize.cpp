#include <algorithm>
#include <array>

#include "assay/ops/shapes.h"
#include "assay/repair/rule.h"
#include "assay/tensor/elements.h"

// Resize as gathers along one axis at a time, with weights. The graph computes the coordinates, so sizes may vary.
namespace assay::repair {
namespace {

// All are float32 scalars.
struct ResizedAxis {
  Value *from, *to, *scale;
};

Value* coordinates_on(Draft& d, const ResizedAxis& a) {
  const std::string mode = d.patch.opset() < 11 ? "asymmetric" : d.word("coordinate_transformation_mode", "half_pixel");
  const auto number = [&](double value) { return d.number(a.from, value); };
  Value* places = d.cast(d.positions(d.cast(a.to, DType::kInt64)), DType::kFloat32);
  if (mode == "asymmetric") return d("Div", {places, a.scale});
  if (mode == "align_corners")
    return d("Div",
             {d("Mul", {places, d("Sub", {a.from, number(1)})}), d("Max", {d("Sub", {a.to, number(1)}), number(1)})});
  Value* centres = d("Div", {d("Add", {places, number(0.5)}), a.scale});
  if (mode == "tf_half_pixel_for_nn") return centres;
  Value* x = d("Sub", {centres, number(0.5)});
  if (mode == "pytorch_half_pixel") return d("Where", {d("Greater", {a.to, number(1)}), x, number(0)});
  if (mode == "half_pixel_symmetric")
    return d("Add", {x, d("Mul", {d("Sub", {a.from, d("Div", {a.to, a.scale})}), number(0.5)})});
  if (mode != "half_pixel") unsupported("it has the mode {}", mode);
  return x;
}

Value* nearest_places(Draft& d, Value* x) {
  const std::string mode = d.patch.opset() < 11 ? "floor" : d.word("nearest_mode", "round_prefer_floor");
  if (mode == "round_prefer_floor") return d("Ceil", {d("Sub", {x, d.number(x, 0.5)})});
  if (mode == "round_prefer_ceil") return d("Floor", {d("Add", {x, d.number(x, 0.5)})});
  return d(mode == "ceil" ? "Ceil" : "Floor", {x});
}

// Keys' kernel, for a distance of up to 1, or else from 1 to 2.
Value* cubic_weights(Draft& d, Value* distance, bool is_near) {
  const double a = d.real("cubic_coeff_a", -0.75);
  Value* y = d.number(distance, is_near ? a + 2 : a);
  for (const double term : is_near ? std::array{-(a + 3), 0.0, 1.0} : std::array{-5 * a, 8 * a, -4 * a})
    y = d("Add", {d("Mul", {y, distance}), d.number(distance, term)});
  return y;
}

Value* resized_along(Draft& d, Value* data, int64_t axis, const ResizedAxis& a) {
  Value* x = coordinates_on(d, a);
  Value* last = d("Sub", {a.from, d.number(x, 1)});
  const auto inside = [&](Value* places) { return d("Min", {d("Max", {places, d.number(x, 0)}), last}); };
  const auto take = [&](Value* places) { return d.gather(data, d.cast(inside(places), DType::kInt64), axis); };
  if (d.word("mode", "nearest") == "nearest") return take(nearest_places(d, x));
  const bool is_cubic = d.word("mode") == "cubic";
  const auto spread = [&](Value* weights) { return d.along(d.cast(weights, d.dtype(data)), axis, d.rank(d.input())); };
  Value* floor = d("Floor", {x});
  Value* sum = nullptr;
  Value* total = nullptr;
  for (int tap = is_cubic ? -1 : 0; tap <= (is_cubic ? 2 : 1); ++tap) {
    Value* places = d("Add", {floor, d.number(x, tap)});
    Value* distance = d("Abs", {d("Sub", {places, x})});
    Value* weights = is_cubic ? cubic_weights(d, distance, tap == 0 || tap == 1) : d("Sub", {d.number(x, 1), distance});
    if (d.flag("exclude_outside")) {
      weights = d("Where", {d("Equal", {places, inside(places)}), weights, d.number(x, 0)});
      total = total != nullptr ? d("Add", {total, weights}) : weights;
    }
    // An infinite value must not meet the weight 0, so such a tap reads the nearest place, which counts anyway.
    Value* read = d("Where", {d("Equal", {weights, d.number(x, 0)}), d("Round", {x}), places});
    Value* term = d("Mul", {take(read), spread(weights)});
    sum = sum != nullptr ? d("Add", {sum, term}) : term;
  }
  return total != nullptr ? d("Div", {sum, spread(total)}) : sum;
}

bool resize_by_gathers(Draft& d) {
  const DType own = d.dtype(d.input());
  const bool blends = d.word("mode", "nearest") != "nearest";
  if ((blends && (d.flag("antialias") || !is_float(own))) || d.word("keep_aspect_ratio_policy", "stretch") != "stretch")
    unsupported("it filters, blends integers or keeps the aspect ratio");
  const bool has_sizes = d.input(3) != nullptr && d.patch.shape(d.input(3)) != Shape{0};
  Value* wanted = has_sizes ? d.input(3) : d.input(d.patch.opset() < 11 ? 1 : 2);
  const Tensor fixed = d.elements(wanted);
  const Shape before = d.patch.shape(d.input()).value_or(Shape());
  const Shape after = d.patch.shape(d.output()).value_or(Shape());
  const Dims axes = attribute_or(d.node, "axes", ops::indices_below(d.rank(d.input())));
  Value* y = blends && bits_of(own) < 32 ? d.cast(d.input(), DType::kFloat32) : d.input();
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const int64_t axis = ops::axis_in(axes[i], d.rank(d.input()));
    if (has_sizes ? is_same(before.at(axis), after.at(axis)) : fixed && number_at(fixed, i) == 1) continue;
    Value* from = d.cast(d.size(d.input(), axis), DType::kFloat32);
    Value* given = d.cast(d.gather(wanted, d.scalar(i)), DType::kFloat32);
    y = resized_along(d, y, axis,
                      has_sizes ? ResizedAxis{from, given, d("Div", {given, from})}
                                : ResizedAxis{from, d("Floor", {d("Mul", {from, given})}), given});
  }
  return d.give(d.cast(y, own));
}

const Register kResize{{.name = "resize-by-gathers",
                        .text = "written as weighted gathers along each axis",
                        .operators = {"Resize"},
                        .write = resize_by_gathers,
                        .rank = 5}};

}  // namespace
}  // namespace assay::repair
