#include <cmath>

#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

// Two passes for the statistics, and one for the result.
constexpr int64_t kOperationsPerValue = 7;

// (x − mean) / √(variance + ε) · scale + bias, over each run of `length` elements.
struct Normalization {
  Estimate x;
  Estimate scale, bias;  // These broadcast to x. The bias may be empty.
  int64_t length = 0;
  double epsilon = 0;
  bool centres = true;  // false for the root-mean-square form
};

struct Moments {
  Approx mean, centred, inverse_deviation;
};

Moments moments_of(const Approx& row, const Normalization& n) {
  Moments m{.mean = n.centres ? mean(row) : 0};
  m.centred = n.centres ? row - m.mean : row;
  m.inverse_deviation = 1 / sqrt(mean(square(m.centred)) + n.epsilon);
  return m;
}

// Further variances of a normalised value: one that is the same along the row, and one relative to the value.
struct RowLook {
  double mean = 0, inverse_deviation = 0;
  double absolute = 0, relative = 0;
};

RowLook look_at_row(const Normalization& n, const Rounding& rounding, int64_t begin) {
  const Vec x = Vec::read(n.x.values, begin, n.length);
  const Moments m = moments_of({x, 0, nullptr}, n);
  RowLook look{.mean = m.mean.value[0], .inverse_deviation = m.inverse_deviation.value[0]};
  const auto length = static_cast<double>(n.length);
  const Vec unit = m.centred.value * look.inverse_deviation;
  look.relative = second_look_at_sum((unit * unit / length).values(), rounding) / 4;
  if (!n.centres) return look;
  look.absolute = second_look_at_sum((x * (look.inverse_deviation / length)).values(), rounding);
  // An engine that takes the variance in one pass, as mean(x²) − mean², loses what the two have in common.
  look.relative += rounding.of_sum(n.length) * std::pow(look.mean * look.inverse_deviation, 4);
  return look;
}

Estimate normalize(const Normalization& n, const Rounding& rounding) {
  const Dims& dims = n.x.dims();
  const Reader x(n.x, dims, rounding);
  const Reader scale(n.scale, dims, rounding);
  const auto bias = n.bias ? std::optional<Reader>(std::in_place, n.bias, dims, rounding) : std::nullopt;
  Estimate result = map_rows(n.x.dtype, dims, n.length, n.length, [&](int64_t begin) {
    const Moments m = moments_of(x.read(begin, n.length), n);
    const Approx scaled = m.centred * m.inverse_deviation * scale.read(begin, n.length);
    return bias ? scaled + bias->read(begin, n.length) : scaled;
  });
  if (!result.variance) return result;

  const auto look_at = once_per_row(n.length, [n, rounding](int64_t begin) { return look_at_row(n, rounding, begin); });
  result.second_look = [n, look_at](int64_t i) {
    const RowLook look = look_at(i);
    const double unit = (number_at(n.x.values, i) - look.mean) * look.inverse_deviation;
    const double gain = Reader(n.scale, n.x.dims(), {}).read(i, 1).value[0];
    return gain * gain * (look.absolute + look.relative * unit * unit);
  };
  return result;
}

int64_t first_normalized_axis(ShapeContext& c) { return axis_in(c.integer("axis", -1), c.rank(0)); }

void infer_layer(ShapeContext& c) {
  c.require_float(0);
  for (size_t i = 1; i < std::max<size_t>(c.input_count(), 2); ++i) {
    if (i == 1 || c.has_input(i)) require_broadcasts_to(c, i, c.shape(0));
  }
  c.set_type(c.dtype(0), c.shape(0));
  Shape statistics = part_of(c.shape(0), 0, first_normalized_axis(c));
  statistics.resize(c.rank(0), 1);
  const DType stash = dtype_from_onnx(c.integer("stash_type", 1));
  c.set_type(stash, statistics, 1);
  c.set_type(stash, statistics, 2);
  c.set_cost(kOperationsPerValue * product(c.shape(0)));
}

// Its result has the type of the scale, which may differ from that of the input.
void infer_root_mean_square(ShapeContext& c) {
  infer_layer(c);
  c.require_float(1);
  c.set_type(c.dtype(1), c.shape(0));
}

// The statistics are taken in the stash type, even for a float64 input.
Rounding rounding_with_stash(EvalContext& c) {
  const DType stash = dtype_from_onnx(c.integer("stash_type", 1));
  return std::ranges::max(c.rounding(), c.rounding(stash), {}, &Rounding::unit);
}

void evaluate_layer(EvalContext& c, bool centres) {
  const Normalization n{.x = c.input(0),
                        .scale = c.input(1),
                        .bias = c.has_input(2) ? c.input(2) : Estimate(),
                        .length = count_of(c.dims(0), first_normalized_axis(c), c.rank(0)),
                        .epsilon = c.number("epsilon", 1e-5F),
                        .centres = centres};
  const Rounding rounding = rounding_with_stash(c);
  c.set_output(normalize(n, rounding));

  const Reader x(n.x, n.x.dims(), rounding);
  for (const size_t i : {1, 2}) {
    if (!c.has_output(i)) continue;
    const bool is_mean = centres && i == 1;
    Estimate statistic = map_rows(c.output_type(i).dtype, c.output_dims(i), 1, n.length, [&](int64_t row) {
      const Moments m = moments_of(x.read(row * n.length, n.length), n);
      return is_mean ? m.mean : m.inverse_deviation;
    });
    statistic.second_look = [n, rounding, is_mean](int64_t row) {
      const RowLook look = look_at_row(n, rounding, row * n.length);
      const double inverse_variance = look.inverse_deviation * look.inverse_deviation;
      return is_mean ? look.absolute / inverse_variance : look.relative * inverse_variance;
    };
    c.set_output(std::move(statistic), i);
  }
}

// The inputs after the first have one value for each channel.
void infer_per_channel(ShapeContext& c) {
  c.require_float(0);
  c.require_rank(0, 2);
  for (size_t i = 1; i < c.input_count(); ++i) {
    c.require_rank(i, 1, 1);
    unify(c.shape(i)[0], c.shape(0)[1], text("the length of input {} and the number of channels", i));
  }
  like_first_input(c);
  c.set_cost(kOperationsPerValue * product(c.shape(0)));
}

// Before opset 21 it has one scale and one bias for each group.
void infer_groups(ShapeContext& c) {
  if (c.opset() >= 21) {
    infer_per_channel(c);
    return;
  }
  c.require_float(0);
  c.require_rank(0, 2);
  for (const size_t i : {1, 2})
    unify(product(c.shape(i)), c.integer("num_groups"), "the numbers of scales and of groups");
  like_first_input(c);
  c.set_cost(kOperationsPerValue * product(c.shape(0)));
}

// Each value stands for the same number of channels.
Estimate along_channels(const EvalContext& c, const Estimate& given) {
  const int64_t count = given.values.size();
  const Dims repeated{count, count > 0 ? c.dims(0)[1] / count : 1};
  const Estimate values = given.reshaped({count, 1}).moved([&](const Tensor& t) { return broadcast_to(t, repeated); });
  Dims dims(c.rank(0) - 1, 1);
  dims[0] = c.dims(0)[1];
  return values.reshaped(dims);
}

void evaluate_groups(EvalContext& c, int64_t groups) {
  require_groups(c.dims(0)[1], groups);
  const bool stashes = c.node().is("GroupNormalization") && c.opset() >= 21;
  c.set_output(normalize({.x = c.input(0),
                          .scale = along_channels(c, c.input(1)),
                          .bias = along_channels(c, c.input(2)),
                          .length = count_of(c.dims(0), 1, c.rank(0)) / groups,
                          .epsilon = c.number("epsilon", 1e-5F)},
                         stashes ? rounding_with_stash(c) : c.rounding()));
}

// Engines fold the four vectors into x·gain + offset, which rounds more than the definition does.
void compose_batch(Composer& k) {
  ShapeContext& c = k.c;
  c.require_float(0);
  c.require_rank(0, 1);
  const Item x = k.input(0);
  // In opsets 7 and 8 each position may have statistics of its own.
  const bool is_spatial = c.flag("spatial", true);
  Shape layout = c.rank(0) > 1 ? part_of(x.shape(), 1, x.rank()) : Shape{1};
  if (is_spatial) std::fill(layout.begin() + 1, layout.end(), 1);
  const auto parameter = [&](size_t i) {
    c.require_float(i);
    unify(product(c.shape(i)), product(layout), text("the length of input {} and the number of channels", i));
    return Composer::reshape(k.cast(k.input(i), x.dtype()), layout);
  };
  Item mean = parameter(3);
  Item variance = parameter(4);

  const double momentum = c.number("momentum", 0.9F);
  if (c.flag("training_mode") || c.has_output(1)) {
    if (c.has_output(3) || c.has_output(4)) unsupported("ONNX leaves its saved statistics open");
    Dims axes = is_spatial ? indices_below(x.rank()) : Dims{0};
    std::erase(axes, 1);
    const auto average = [&](const Item& of) { return Composer::reshape(k("ReduceMean", {of, list(axes)}), layout); };
    const auto update = [&](Item& statistic, const Item& current, size_t output) {
      const Item blend = k("Add", {k("Mul", {statistic, Composer::number(x, momentum)}),
                                   k("Mul", {current, Composer::number(x, 1 - momentum)})});
      k.set_output(Composer::reshape(k.cast(blend, c.dtype(output + 2)), c.shape(output + 2)), output);
      statistic = current;
    };
    update(mean, average(x), 1);
    const Item centred = k("Sub", {x, mean});
    update(variance, average(k("Mul", {centred, centred})), 2);
  }
  const Item epsilon = Composer::number(x, c.number("epsilon", 1e-5F));
  const Item gain = k("Div", {parameter(1), k("Sqrt", {k("Add", {variance, epsilon})})});
  k.set_output(k("Add", {k("Mul", {x, gain}), k("Sub", {parameter(2), k("Mul", {mean, gain})})}));
}

// x / (bias + alpha · the mean of x² over neighbouring channels)^beta
void compose_local_response(Composer& k) {
  k.c.require_rank(0, 2);
  const Item x = k.input(0);
  const int64_t size = k.c.integer("size");
  const Shape planes{x.shape()[0], 1, x.shape()[1], product(part_of(x.shape(), 2, x.rank()))};
  const Item mean = k("AveragePool", {Composer::reshape(k("Mul", {x, x}), planes)},
                      {with("kernel_shape", Dims{size, 1}), with("pads", Dims{size - size / 2 - 1, 0, size / 2, 0}),
                       with("count_include_pad", 1)});
  const auto number = [&](std::string_view name, float fallback) {
    return Composer::number(x, k.c.number(name, fallback));
  };
  const Item base = k("Add", {k("Mul", {mean, number("alpha", 1e-4F)}), number("bias", 1)});
  k.set_output(k("Div", {x, Composer::reshape(k("Pow", {base, number("beta", 0.75F)}), x.shape())}));
}

// A row of zeros stays as it is.
void compose_unit_length(Composer& k) {
  const Item x = k.input(0);
  const int64_t p = k.c.integer("p", 2);
  if (p != 1 && p != 2) invalid_model("p is 1 or 2, not {}", p);
  const Item norm = k(p == 1 ? "ReduceL1" : "ReduceL2", {x, list({first_normalized_axis(k.c)})});
  Item sure = norm;
  sure.estimate.variance = {};
  const Item is_zero = k("Equal", {sure, Composer::number(x, 0)});
  k.set_output(k("Div", {x, k("Where", {is_zero, Composer::number(x, 1), norm})}));
}

const Register kNormalizationOps{
    Kind::kCompute,
    {
        composite("BatchNormalization", 7, compose_batch),
        composite("LRN", 1, compose_local_response),
        composite("LpNormalization", 1, compose_unit_length),
        {.name = "SimplifiedLayerNormalization",  // ONNX Runtime's, which it keeps in the standard domain
         .infer = infer_layer,
         .evaluate = [](EvalContext& c) { evaluate_layer(c, false); }},
        {.name = "LayerNormalization",
         .since = 1,  // ONNX Runtime has had it in the standard domain from before opset 17.
         .infer = infer_layer,
         .evaluate = [](EvalContext& c) { evaluate_layer(c, true); }},
        {.name = "RMSNormalization",
         .since = 23,
         .infer = infer_root_mean_square,
         .evaluate = [](EvalContext& c) { evaluate_layer(c, false); }},
        {.name = "InstanceNormalization",
         .since = 6,
         .infer = infer_per_channel,
         .evaluate = [](EvalContext& c) { evaluate_groups(c, std::max<int64_t>(c.dims(0)[1], 1)); }},
        {.name = "GroupNormalization",
         .since = 18,
         .infer = infer_groups,
         .evaluate = [](EvalContext& c) { evaluate_groups(c, c.integer("num_groups")); }},
    }};

}  // namespace
}  // namespace assay::ops
