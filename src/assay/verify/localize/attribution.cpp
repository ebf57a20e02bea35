#include "assay/verify/localize/attribution.h"

#include "assay/interp/reference.h"
#include "assay/kernels/whole.h"

namespace assay::verify {
namespace {

using kernels::Vec;

// Of two equal faults, each leaves half the squared error.
constexpr double kMostLeft = 0.7;

// What a value counts for that is a number on one side only, or a tensor that has another shape.
constexpr double kFar = 1e100;

double distance(const Tensor& a, const Tensor& b) {
  if (a.dims() != b.dims()) return kFar;
  if (!is_numeric(a.dtype()) || !is_numeric(b.dtype())) return a == b ? 0 : kFar;
  const double squares = kernels::mean_of(kernels::combine(a, b, [](const Vec& x, const Vec& y) {
    const Vec same = equal(x, y) + (1 - equal(x, x)) * (1 - equal(y, y));
    return select(same, 0, select(is_finite(x - y), min((x - y) * (x - y), kFar), kFar));
  }));
  // Large integers may differ in bits that float64 lacks.
  return squares == 0 && !is_float(a.dtype()) && a != b ? 1 : squares;
}

// None if the part cannot go on from that value.
std::optional<std::vector<Estimate>> with_fault(const Part& part, const Mismatch* fault) {
  try {
    return interp::run_reference(*part.model, part.inputs, {}, [&](const Value& value, Estimate& result) {
      if (fault != nullptr && value.name == fault->value().name) result = Estimate(fault->got);
    });
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return std::nullopt;
  }
}

}  // namespace

bool accounts_for(const Mismatch& inner, const Mismatch& outer) {
  const auto results = with_fault(outer.part, &inner);
  return !results || distance(results->at(outer.output).values, outer.got) <=
                         kMostLeft * distance(outer.expected.values, outer.got);
}

bool is_absent_from(const Mismatch& inner, const Part& outer, const std::vector<Tensor>& results) {
  const auto right = with_fault(outer, nullptr);
  const auto faulty = with_fault(outer, &inner);
  if (!right || !faulty || results.empty()) return false;
  bool is_absent = false;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i] || right->at(i).values == faulty->at(i).values) continue;
    if (distance(right->at(i).values, results[i]) >= kMostLeft * distance(faulty->at(i).values, results[i]))
      return false;
    is_absent = true;
  }
  return is_absent;
}

}  // namespace assay::verify
