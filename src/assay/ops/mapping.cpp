#include "assay/ops/mapping.h"

#include <algorithm>

#include "assay/base/parallel.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

using kernels::kPiece;

// A result that is filled in pieces. Whether it has a variance shows in the first piece, since that depends on the
// formula and not on the values.
class Writer {
 public:
  Writer(DType dtype, const Dims& dims) {
    result_.dtype = dtype;
    result_.values = Tensor::uninitialized(is_float(dtype) ? DType::kFloat64 : dtype, dims);
  }

  void write(const Approx& piece, int64_t begin, int64_t size) {
    if (begin == 0 && !piece.variance.is_zero()) {
      result_.variance = Tensor::uninitialized(DType::kFloat64, result_.dims());
    }
    piece.value.write_to(result_.values, begin, size);
    if (result_.variance) piece.variance.write_to(result_.variance, begin, size);
  }

  Estimate take() { return std::move(result_); }

 private:
  Estimate result_;
};

// Computes [0, count) in pieces of `length`, the last of which may be shorter.
Estimate fill(DType dtype, const Dims& dims, int64_t length, int64_t pieces_per_task,
              const std::function<Approx(int64_t, int64_t)>& compute) {
  Writer writer(dtype, dims);
  const int64_t count = count_of(dims);
  if (count == 0) return writer.take();
  const auto write = [&](int64_t piece) {
    const int64_t size = std::min(length, count - piece * length);
    writer.write(compute(piece * length, size), piece * length, size);
  };
  write(0);
  parallel_for(ceil_div(count, length) - 1, pieces_per_task, [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) write(piece + 1);
  });
  return writer.take();
}

}  // namespace

Reader::Reader(Estimate source, const Dims& dims, const Rounding& rounding)
    : source_(std::move(source)),
      runs_(dims, broadcast_strides(source_.dims(), dims.size())),
      is_whole_(source_.values.size() == count_of(dims)),
      rounding_(rounding.is_exact() ? nullptr : &rounding) {}

Approx Reader::read(int64_t begin, int64_t size) const {
  return {read(source_.values, begin, size), source_.variance ? read(source_.variance, begin, size) : 0, rounding_};
}

Vec Reader::read(const Tensor& tensor, int64_t begin, int64_t size) const {
  if (is_whole_) return Vec::read(tensor, begin, size);
  if (tensor.size() == 1) return number_at(tensor, 0);
  Vec vec = Vec::uninitialized(size);
  runs_.for_each(begin, begin + size, [&](int64_t index, int64_t offset, int64_t count) {
    const std::span out = vec.mutable_values().subspan(index - begin, count);
    if (runs_.step() == 0) {
      std::ranges::fill(out, number_at(tensor, offset));
    } else {
      assay::read(tensor, offset, out);
    }
  });
  return vec;
}

Estimate map_rows(DType dtype, const Dims& dims, int64_t length, int64_t work_per_row,
                  const std::function<Approx(int64_t)>& compute) {
  return fill(dtype, dims, length, 8 * kPiece / (work_per_row + 64),
              [&](int64_t begin, int64_t) { return compute(begin); });
}

Estimate map_elements(std::span<const Estimate> inputs, DType dtype, const Dims& dims, const Rounding& rounding,
                      const Formula& formula) {
  std::vector<Reader> readers;
  for (const Estimate& input : inputs) readers.emplace_back(input, dims, rounding);
  return fill(dtype, dims, kPiece, 8, [&](int64_t begin, int64_t size) {
    std::vector<Approx> pieces;
    pieces.reserve(readers.size());
    for (const Reader& reader : readers) pieces.push_back(reader.read(begin, size));
    return formula(pieces);
  });
}

void evaluate_formula(EvalContext& c, const Formula& formula) {
  c.set_output(map_elements(c.inputs(), c.output_dtype(), c.output_dims(), c.rounding(), formula));
}

void evaluate_unary(EvalContext& c, const std::function<Approx(const Approx&)>& formula) {
  c.set_output(map_elements({&c.input(0), 1}, c.output_dtype(), c.output_dims(), c.rounding(),
                            [&](std::span<const Approx> x) { return formula(x[0]); }));
}

void evaluate_integers(EvalContext& c, const IntegerFunction& function) {
  const Dims dims = c.output_dims();
  const auto widened = [&](size_t i) { return broadcast_to(convert(c.input(i).values, DType::kInt64), dims); };
  Tensor result = widened(0).clone();
  for (size_t i = 1; i < std::max<size_t>(c.input_count(), 2); ++i) {
    const Tensor other = i < c.input_count() ? widened(i) : Tensor::zeros(DType::kInt64, dims);
    kernels::for_each_piece(result.size(), [&](int64_t begin, int64_t size) {
      int64_t* values = result.mutable_data<int64_t>() + begin;
      std::transform(values, values + size, other.data<int64_t>() + begin, values, std::cref(function));
    });
  }
  Estimate output(std::move(result));
  // A boolean is in doubt wherever one that it comes from is.
  const std::vector<Estimate> inputs = c.inputs();
  if (c.output_dtype() == DType::kBool && std::ranges::any_of(inputs, &Estimate::is_in_doubt)) {
    output.variance = map_elements(inputs, DType::kBool, dims, {}, [](std::span<const Approx> x) {
                        Vec doubts = x[0].value * 0;
                        for (const Approx& each : x) doubts = doubts + each.variance;
                        return Approx(0, less(0, doubts) / (kScoreOfFlip * kScoreOfFlip), nullptr);
                      }).variance;
  }
  c.set_output(std::move(output));
}

Estimate to_either_integer(const Estimate& floats, DType dtype, const RoundingMode& rounding_mode) {
  return map_elements({&floats, 1}, dtype, floats.dims(), {}, [&](std::span<const Approx> x) {
    const auto held = [&](const Vec& v) { return min(max(v, lowest_of(dtype)), highest_of(dtype)); };
    const Vec y = held(round(x[0].value));
    if (!rounding_mode.computes_variance()) return Approx(y, 0, nullptr);
    const Vec reach = sqrt(x[0].variance) * kBar;
    const Vec jump = max(held(ceil(x[0].value + reach)) - y, y - held(floor(x[0].value - reach)));
    return Approx(y, add_square(0, 1 / (kScoreOfFlip * kScoreOfFlip), jump), nullptr);
  });
}

}  // namespace assay::ops
