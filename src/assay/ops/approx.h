#pragma once

#include <functional>

#include "assay/kernels/vec.h"
#include "assay/tensor/precision.h"

// Arithmetic that carries error bars. An operator writes its formula in these, step by step as an engine would
// compute it, and the variance follows from the rules in docs/method.md.
namespace assay::ops {

using kernels::add_square;
using kernels::Vec;

struct Approx {
  Vec value;
  Vec variance;
  const Rounding* rounding = nullptr;  // null for a constant, and when no bars are wanted

  Approx(double constant = 0) : value(constant) {}  // NOLINT(*-explicit-constructor): numbers appear in formulas
  Approx(Vec values, Vec variances, const Rounding* by)
      : value(std::move(values)), variance(std::move(variances)), rounding(by) {}
};

Approx operator-(const Approx& x);
Approx operator+(const Approx& a, const Approx& b);
Approx operator-(const Approx& a, const Approx& b);
Approx operator*(const Approx& a, const Approx& b);
Approx operator/(const Approx& a, const Approx& b);

Approx max(const Approx& a, const Approx& b);
Approx min(const Approx& a, const Approx& b);
Approx select(const Vec& condition, const Approx& if_true, const Approx& if_false);

// How well an engine computes a function.
enum class Accuracy : uint8_t {
  kExact,
  kRounded,   // correctly
  kLibrary,   // to about two units of roundoff, on an argument that was itself rounded
  kAbsolute,  // as kLibrary, plus two units of absolute error: vectorised erf, tanh, sigmoid, sin and cos
};

using Function = std::function<Vec(const Vec&)>;

Approx apply(const Function& function, Accuracy accuracy, const Approx& x);

// The variance that y = f(x) inherits from x: (max |f(x ± kBar·σ) − y| / kBar)², where σ² is the variance of x.
Vec inherited_variance(const Function& function, const Approx& x, const Vec& y);

// The outcome of a decision that is monotonic in x. Where the two ends of a value's bar decide differently, either
// outcome is right, and the variance covers the jump.
Approx decide(const Function& decision, const Approx& x);

// Marks the node as one that cannot be judged: a near tie decides something without a bar, such as a shape, an index or
// a branch.
[[noreturn]] void near_tie();

Approx abs(const Approx& x);
Approx sqrt(const Approx& x);
Approx exp(const Approx& x);
Approx log(const Approx& x);
Approx tanh(const Approx& x);
Approx erf(const Approx& x);
Approx sigmoid(const Approx& x);
Approx square(const Approx& x);
Approx pow(const Approx& base, double exponent);
Vec sign(const Vec& x);

// These fold a row into one uniform value.
Approx sum(const Approx& row);
Approx mean(const Approx& row);
Approx largest(const Approx& row);
Approx product_of(const Approx& row);

}  // namespace assay::ops
