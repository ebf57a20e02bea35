#pragma once

#include <functional>
#include <span>

#include "assay/ops/approx.h"
#include "assay/ops/op.h"

// Runs a formula over whole tensors, a piece at a time and on all threads.
namespace assay::ops {

// An input, broadcast to a shape and read in pieces.
class Reader {
 public:
  // `rounding` must outlive the pieces.
  Reader(Estimate source, const Dims& dims, const Rounding& rounding);

  [[nodiscard]] Approx read(int64_t begin, int64_t size) const;

 private:
  [[nodiscard]] Vec read(const Tensor& tensor, int64_t begin, int64_t size) const;

  Estimate source_;
  Runs runs_;
  bool is_whole_;
  const Rounding* rounding_;
};

// A result of `dims`, of which compute(begin) gives the `length` values from `begin` on.
Estimate map_rows(DType dtype, const Dims& dims, int64_t length, int64_t work_per_row,
                  const std::function<Approx(int64_t begin)>& compute);

using Formula = std::function<Approx(std::span<const Approx>)>;

// A formula of the inputs' elements, broadcast to `dims`.
Estimate map_elements(std::span<const Estimate> inputs, DType dtype, const Dims& dims, const Rounding& rounding,
                      const Formula& formula);

// Sets a node's output to a formula of all its inputs, or of its first.
void evaluate_formula(EvalContext& c, const Formula& formula);
void evaluate_unary(EvalContext& c, const std::function<Approx(const Approx&)>& formula);

// A function of integers or booleans, which are held in int64 and wrap to the result's type.
using IntegerFunction = std::function<int64_t(int64_t, int64_t)>;

// Sets a node's output to the fold of `function` over its inputs. A single input is paired with 0.
void evaluate_integers(EvalContext& c, const IntegerFunction& function);

// Floats as integers of `dtype`, for an operator that does not say how it rounds. Either neighbour is right.
Estimate to_either_integer(const Estimate& floats, DType dtype, const RoundingMode& rounding_mode);

// a < b, for integers of `dtype` that are held in int64.
inline bool is_less(DType dtype, int64_t a, int64_t b) {
  return dtype == DType::kUint64 ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
}

// Arithmetic modulo 2⁶⁴.
inline int64_t wrapping_add(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + b); }
inline int64_t wrapping_multiply(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) * b); }

}  // namespace assay::ops
