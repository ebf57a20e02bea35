#pragma once

#include <map>

#include "assay/ir/dim.h"

// The inside of a Dim that is no number. Only the files on sizes in this folder need it.
namespace assay {

struct Factor {
  // The last two are those of broadcast_size() and nonzero_or(). Like the two before, each is either `a` or `b`.
  enum class Kind : uint8_t { kNamed, kQuotient, kSmaller, kLarger, kBroadcast, kNonzero };

  std::string spelling;  // which identifies it
  Kind kind = Kind::kNamed;
  Dim a, b;
  bool may_be_zero = false;  // of a named size; see possibly_empty()

  friend bool operator==(const Factor& x, const Factor& y) { return x.spelling == y.spelling; }
  friend auto operator<=>(const Factor& x, const Factor& y) { return x.spelling <=> y.spelling; }
};

// Sorted.
using Product = std::vector<Factor>;

struct Polynomial {
  // The highest degree first. Multiplying keeps this order, as long division needs.
  struct Order {
    bool operator()(const Product& x, const Product& y) const {
      return x.size() != y.size() ? x.size() > y.size() : x < y;
    }
  };
  using Terms = std::map<Product, int64_t, Order>;

  Terms terms;  // with no zero coefficient; none for an unknown size

  static Terms of(const Dim& dim);
  // Past their limits, these give an unknown size.
  static Dim make(Terms terms);
  static Dim make(Factor factor);
};

}  // namespace assay
