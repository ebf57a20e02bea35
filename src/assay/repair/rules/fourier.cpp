#include <numbers>

#include "assay/ops/shapes.h"
#include "assay/repair/rule.h"
#include "assay/tensor/elements.h"

// Fourier transforms as products with a matrix of cosines and one of sines.
namespace assay::repair {
namespace {

struct Spectrum {
  Value* length;  // an int64 scalar
  bool is_inverse = false, is_one_sided = false;
};

// For a signal of [..., samples, parts]. Samples beyond the length get the weight 0.
Value* transformed(Draft& d, Value* signal, const Spectrum& s) {
  if (s.is_inverse && s.is_one_sided) unsupported("it gives a real signal");
  const int64_t last = d.rank(signal) - 1;
  const DType own = d.dtype(signal);
  const DType dtype = own == DType::kFloat64 ? own : DType::kFloat32;
  Value* bins = d.positions(s.is_one_sided ? d("Add", {d("Div", {s.length, d.scalar(2)}), d.scalar(1)}) : s.length);
  Value* samples = d.unsqueeze(d.positions(d.size(signal, last - 1)), {1});
  Value* length = d.cast(s.length, dtype);
  // Whole turns are taken out in integers, so that the angles stay exact to their last digit.
  Value* turns = d("Div", {d.cast(d("Mod", {d("Mul", {samples, bins}), s.length}), dtype), length});
  Value* angles =
      d("Mul", {d("Sub", {turns, d("Round", {turns})}), d.number(turns, (s.is_inverse ? 2 : -2) * std::numbers::pi)});
  Value* gain = d.cast(d("Less", {samples, s.length}), dtype);
  if (s.is_inverse) gain = d("Div", {gain, length});
  Value* cosines = d("Mul", {d("Cos", {angles}), gain});
  Value* sines = d("Mul", {d("Sin", {angles}), gain});

  const auto part = [&](int64_t index) { return d.gather(d.cast(signal, dtype), d.scalar(index), last); };
  Value* real = d("MatMul", {part(0), cosines});
  Value* imaginary = d("MatMul", {part(0), sines});
  if (d.fixed_size(signal, last) == 2) {
    real = d("Sub", {real, d("MatMul", {part(1), sines})});
    imaginary = d("Add", {imaginary, d("MatMul", {part(1), cosines})});
  }
  return d.cast(d.concat({d.unsqueeze(real, {last}), d.unsqueeze(imaginary, {last})}, last), own);
}

Value* as_count(Draft& d, Value* value) {
  return d.cast(d.rank(value) == 1 ? d.squeeze(value, {0}) : value, DType::kInt64);
}

Value* dft(Draft& d) {
  const int64_t rank = d.rank(d.input());
  const int64_t by_input = d.input(2) != nullptr ? integer_at(d.require_elements(d.input(2)), 0) : -2;
  const int64_t axis = d.patch.opset() < 20 ? d.axis(1) : ops::axis_in(by_input, rank);
  Dims order = ops::indices_below(rank);
  std::swap(order[axis], order[rank - 2]);
  Value* length = d.input(1) != nullptr ? as_count(d, d.input(1)) : d.size(d.input(), axis);
  return d.transpose(transformed(d, d.transpose(d.input(), order), {length, d.flag("inverse"), d.flag("onesided")}),
                     order);
}

Value* stft(Draft& d) {
  Value* signal = d.rank(d.input()) == 2 ? d.unsqueeze(d.input(), {2}) : d.input();
  Value* window = d.input(2);
  Value* length = window != nullptr ? d.size(window, 0) : d.size(signal, 1);
  if (d.input(3) != nullptr) length = as_count(d, d.input(3));
  Value* starts = d(
      "Range", {d.scalar(0), d("Add", {d("Sub", {d.size(signal, 1), length}), d.scalar(1)}), as_count(d, d.input(1))});
  Value* frames = d.gather(signal, d("Add", {d.unsqueeze(starts, {1}), d.positions(length)}), 1);
  if (window != nullptr) frames = d("Mul", {frames, d.unsqueeze(window, {1})});
  return transformed(d, frames,
                     {.length = length, .is_one_sided = d.flag("onesided", true) && d.fixed_size(signal, 2) == 1});
}

const Register kFourier{{.name = "fourier-by-matrix",
                         .text = "written as products with cosines and sines",
                         .operators = {"DFT", "STFT"},
                         .write = [](Draft& d) { return d.give(d.node.is("DFT") ? dft(d) : stft(d)); },
                         .rank = 5}};

}  // namespace
}  // namespace assay::repair
