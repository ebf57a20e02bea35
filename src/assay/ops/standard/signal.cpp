#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "assay/kernels/fourier.h"
#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// Fourier transforms. The last axis of a signal holds its real part, and perhaps its imaginary part.
namespace assay::ops {
namespace {

struct Transform {
  int64_t axis;
  bool is_inverse, is_one_sided;
  Dim length;

  explicit Transform(ShapeContext& c) : is_inverse(c.flag("inverse")), is_one_sided(c.flag("onesided")) {
    c.require_float(0);
    c.require_rank(0, 2);
    const int64_t by_input = c.has_input(2) ? c.input_integer(2) : -2;
    axis = axis_in(c.opset() < 20 ? c.integer("axis", 1) : by_input, c.rank(0));
    const Dim& parts = c.shape(0).back();
    if (axis == c.rank(0) - 1 || (conflict(parts, 1) && conflict(parts, 2))) {
      invalid_model("the last axis of {} must hold the parts of a number", to_text(c.shape(0)));
    }
    length = gives_reals() ? 2 * (c.shape(0)[axis] - 1) : c.shape(0)[axis];
    if (c.has_input(1)) length = c.knows_elements(1) ? Dim(c.input_integer(1)) : Dim::unknown();
    if (length.is_number() && length.value() < 1) invalid_model("its length cannot be {}", length.value());
  }

  [[nodiscard]] bool gives_reals() const { return is_inverse && is_one_sided; }
};

void infer_dft(ShapeContext& c) {
  const Transform t(c);
  Shape shape = c.shape(0);
  shape[t.axis] = shape.back() = 1;
  c.set_cost(t.length.is_number() ? 5 * product(shape) * t.length * std::bit_width<uint64_t>(t.length.value())
                                  : Dim::unknown());
  shape[t.axis] = t.is_one_sided && !t.is_inverse ? t.length / 2 + 1 : t.length;
  shape.back() = t.gives_reals() ? 1 : 2;
  c.set_type(c.dtype(0), shape);
}

// One signal of so many parts, cut or padded to the length. Half a spectrum is mirrored.
std::vector<kernels::Fourier::Complex> whole_signal(const Vec& row, int64_t parts, const Transform& t) {
  const int64_t length = t.length.value();
  std::vector<kernels::Fourier::Complex> x(length);
  for (int64_t i = 0; i < std::min(row.size() / parts, t.gives_reals() ? length / 2 + 1 : length); ++i) {
    x[i] = {row[i * parts], parts == 2 ? row[i * parts + 1] : 0};
    if (t.gives_reals() && i > 0) x[length - i] = std::conj(x[i]);
  }
  return x;
}

// A fast transform spreads its rounding evenly over the spectrum, so each value's error goes with the whole signal.
void evaluate_dft(EvalContext& c) {
  const Transform t(c);
  Dims order = indices_below(c.rank(0));
  std::swap(order[t.axis], order[c.rank(0) - 2]);
  const Estimate rows = c.input(0).transposed(order);
  Dims dims = c.output_dims();
  std::swap(dims[t.axis], dims[c.rank(0) - 2]);
  const int64_t parts = rows.dims().back();
  const int64_t given = rows.dims().end()[-2] * parts;
  const int64_t made = dims.end()[-2] * dims.back();
  const auto length = static_cast<double>(t.length.value());
  const double scale = t.is_inverse ? 1 / length : 1;

  const Rounding r = c.rounding();
  const Reader reader(rows, rows.dims(), r);
  const kernels::Fourier fourier(t.length.value());
  const auto energy_of = [=](const Vec& row) {
    double energy = 0;
    for (const auto& value : whole_signal(row, parts, t)) energy += std::norm(value) * scale * scale;
    return std::isfinite(energy) ? energy : 0;
  };
  Estimate result = map_rows(rows.dtype, dims, made, 16 * made, [&](int64_t begin) {
    const Approx row = reader.read(begin / made * given, given);
    auto x = whole_signal(row.value, parts, t);
    if (t.is_inverse) std::reverse(x.begin() + 1, x.end());
    fourier.transform(x);
    Vec y = Vec::uninitialized(made);
    for (int64_t i = 0; i < made; ++i) {
      y.mutable_values()[i] = scale * (i % dims.back() == 0 ? x[i / dims.back()].real() : x[i / 2].imag());
    }
    if (r.is_exact()) return Approx(y, 0, nullptr);
    const double weight = r.unit * r.unit + 4 * (std::log2(length) + 1) * r.accumulator * r.accumulator;
    const double inherited = row.variance.is_zero() ? 0 : energy_of(sqrt(row.variance));
    return Approx(y, add_square(weight * energy_of(row.value) + inherited + r.tiny * r.tiny, weight, y), &r);
  });
  // Unless it can halve the length, an engine may round angles of up to π·length before it takes their sines.
  if (result.variance && !std::has_single_bit<uint64_t>(t.length.value())) {
    result.second_look = [=, values = rows.values](int64_t i) {
      return std::pow(r.accumulator * std::numbers::pi * length / 2, 2) *
             energy_of(Vec::read(values, i / made * given, given));
    };
  }
  c.set_output(result.transposed(order));
}

// The frames, each times the window, go through DFT.
void compose_stft(Composer& k) {
  ShapeContext& c = k.c;
  c.require_rank(0, 2, 3);
  const Shape& x = c.shape(0);
  const Item signal = Composer::reshape(k.input(0), {x[0], x[1], x.size() == 3 ? x[2] : 1});
  const Item window = k.input(2);
  Dim length = window ? product(window.shape()) : x[1];
  if (c.has_input(3)) length = c.input_integer(3);
  const int64_t step = c.input_integer(1);
  const Dim room = x[1] - length;
  if (step < 1 || (room.is_number() && room.value() < 0)) {
    invalid_model("it cannot take frames of {} every {} from {} samples", length.to_text(), step, x[1].to_text());
  }
  const Item positions = k.made(DType::kInt64, {room / step + 1, length}, [&](const Dims& dims) {
    return tensor_of(DType::kInt64, dims, offsets_of(dims, Dims{step, 1}));
  });
  Item frames = k("Gather", {signal, positions}, {with("axis", 1)});
  if (window) frames = k("Mul", {frames, Composer::reshape(window, {length, 1})});
  k.set_output(k("DFT", {frames}, {with("onesided", c.flag("onesided", true) && signal.shape()[2] != 2 ? 1 : 0)}));
}

void infer_mel(ShapeContext& c) {
  const auto size = [&](size_t i) { return c.knows_elements(i) ? Dim(c.input_integer(i)) : Dim::unknown(); };
  c.set_type(dtype_from_onnx(c.integer("output_datatype", 1)), {size(1) / 2 + 1, size(0)});
}

// Triangles whose corners are evenly spaced in mels, and rounded down to bins of the spectrum.
void evaluate_mel(EvalContext& c) {
  const Dims dims = c.output_dims();
  const auto mel_of = [&](size_t i) { return std::log10(1 + c.input_number(i) / 700); };
  const auto corner = [&](int64_t index) {
    const double mel =
        mel_of(3) + (mel_of(4) - mel_of(3)) * static_cast<double>(index) / static_cast<double>(dims[1] + 2);
    const double bin = std::floor((c.input_number(1) + 1) * 700 * (std::pow(10, mel) - 1) / c.input_number(2));
    if (!(bin >= 0 && bin <= static_cast<double>(dims[0]))) invalid_model("its edges lie outside the spectrum");
    return static_cast<int64_t>(bin);
  };
  Tensor weights = Tensor::zeros(DType::kFloat64, dims);
  for (int64_t band = 0; weights.size() > 0 && band < dims[1]; ++band) {
    const int64_t low = corner(band);
    const int64_t peak = corner(band + 1);
    const int64_t high = corner(band + 2);
    for (int64_t bin = low; bin < std::min(std::max(high, peak + 1), dims[0]); ++bin) {
      const int64_t foot = bin < peak ? low : high;
      weights.mutable_data<double>()[bin * dims[1] + band] =
          bin == peak ? 1 : static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
  }
  c.set_output(map_elements(std::array{Estimate(weights)}, c.output_dtype(), dims, c.rounding(DType::kFloat32),
                            [&](std::span<const Approx> x) {
                              const Rounding stored = c.rounding();
                              const Approx y = x[0] * 1;
                              return Approx(y.value, add_square(y.variance, stored.unit * stored.unit, y.value),
                                            y.rounding);
                            }));
}

const Register kSignalOps{Kind::kCompute,
                          {
                              {.name = "DFT", .since = 17, .infer = infer_dft, .evaluate = evaluate_dft},
                              composite("STFT", 17, compose_stft),
                              {.name = "MelWeightMatrix", .since = 17, .infer = infer_mel, .evaluate = evaluate_mel},
                          }};

}  // namespace
}  // namespace assay::ops
