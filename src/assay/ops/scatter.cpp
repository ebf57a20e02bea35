#include "assay/ops/scatter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "assay/base/parallel.h"
#include "assay/ops/mapping.h"
#include "assay/ops/outcomes.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

// The data and then the updates as one flat tensor, and for each place of the data what is gathered there.
class Gathering {
 public:
  Gathering(const Estimate& data, const Estimate& updates, std::span<const int64_t> targets, int64_t block)
      : all_(move_together(std::array{data.reshaped({data.values.size()}), updates.reshaped({updates.values.size()})},
                           [](std::span<const Tensor> parts) { return concatenate(parts, 0); })),
        block_(block),
        starts_(data.values.size() / block + 1),
        sources_(targets.size()) {
    for (const int64_t target : targets) starts_[target + 1] += target >= 0 ? 1 : 0;
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    std::vector<int64_t> next = starts_;
    for (int64_t i = 0; i < std::ssize(targets); ++i) {
      if (targets[i] >= 0) sources_[next[targets[i]]++] = blocks() + i;
    }
  }

  [[nodiscard]] const Estimate& all() const { return all_; }
  [[nodiscard]] int64_t blocks() const { return std::ssize(starts_) - 1; }

  // The blocks of all() that go to one of the data.
  [[nodiscard]] std::span<const int64_t> sources_of(int64_t target) const {
    return std::span(sources_).subspan(starts_[target], starts_[target + 1] - starts_[target]);
  }

  // The indices in all() of one element of the data and of its updates.
  [[nodiscard]] Dims terms_of(int64_t index) const {
    Dims terms{index};
    for (const int64_t source : sources_of(index / block_)) terms.push_back(source * block_ + index % block_);
    return terms;
  }

 private:
  Estimate all_;
  int64_t block_;
  std::vector<int64_t> starts_, sources_;
};

Vec picked(const Tensor& tensor, const Dims& indices) {
  if (!tensor) return 0;
  Vec row = Vec::uninitialized(std::ssize(indices));
  std::ranges::transform(indices, row.mutable_values().begin(), [&](int64_t i) { return number_at(tensor, i); });
  return row;
}

Approx fold_floats(const Approx& row, std::string_view reduction) {
  if (row.value.size() == 1) return {row.value[0], row.variance[0], row.rounding};
  if (reduction == "add") return sum(row);
  if (reduction == "mean") return mean(row);
  if (reduction == "mul") return product_of(row);
  return reduction == "max" ? largest(row) : -largest(-row);
}

// The sum does not wrap, and the quotient is rounded down.
int64_t mean_of_integers(const Estimate& all, const Dims& terms) {
  __extension__ __int128 total = 0;
  for (const int64_t term : terms) {
    const int64_t x = integer_at(all.values, term);
    total += all.dtype == DType::kUint64 ? decltype(total){static_cast<uint64_t>(x)} : x;
  }
  return static_cast<int64_t>(total / std::ssize(terms) - (total % std::ssize(terms) < 0 ? 1 : 0));
}

int64_t fold_integers(const Estimate& all, const Dims& terms, std::string_view reduction) {
  if (reduction == "mean") return mean_of_integers(all, terms);
  int64_t result = integer_at(all.values, terms[0]);
  for (const int64_t term : std::span(terms).subspan(1)) {
    const int64_t x = integer_at(all.values, term);
    if (reduction == "add") result = wrapping_add(result, x);
    if (reduction == "mul") result = wrapping_multiply(result, x);
    if (reduction == (is_less(all.dtype, result, x) ? "max" : "min")) result = x;
  }
  return result;
}

}  // namespace

void set_scattered(EvalContext& c, const Estimate& data, const Estimate& updates, std::span<const int64_t> targets,
                   int64_t block) {
  if (data.values.size() == 0) {
    c.set_output(data);
    return;
  }
  const auto gathering = std::make_shared<const Gathering>(data, updates, targets, block);
  Dims picks = indices_below(gathering->blocks());
  bool has_rivals = false;
  for (int64_t& pick : picks) {
    const std::span<const int64_t> sources = gathering->sources_of(pick);
    has_rivals |= sources.size() > 1;
    if (!sources.empty()) pick = sources.back();
  }
  Estimate result =
      gathering->all().moved([&](const Tensor& all) { return take_blocks(all, picks, block, data.dims()); });
  if (!has_rivals) {
    c.set_output(std::move(result));
    return;
  }
  c.set_open_output(std::move(result), [gathering](const Tensor& got) {
    for (int64_t i = 0; i < got.size(); ++i) {
      const Dims terms = gathering->terms_of(i);
      const auto fits = [&](int64_t term) { return may_be_element(got, i, gathering->all(), term); };
      if (std::ranges::any_of(std::span(terms).subspan(terms.size() > 1 ? 1 : 0), fits)) continue;
      return describe_engine_element(got, i) + ", which is none of the values that go there";
    }
    return std::string();
  });
}

Estimate scatter_reduce(const Estimate& data, const Estimate& updates, std::span<const int64_t> targets, int64_t block,
                        std::string_view reduction, const Rounding& rounding) {
  if (data.values.size() == 0) return data;
  const auto gathering = std::make_shared<const Gathering>(data, updates, targets, block);
  const Estimate& all = gathering->all();
  const bool of_floats = is_float(data.dtype);
  Estimate result(Tensor::uninitialized(of_floats ? DType::kFloat64 : DType::kInt64, data.dims()));
  if (!rounding.is_exact()) result.variance = Tensor::uninitialized(DType::kFloat64, data.dims());
  parallel_for(result.values.size(), kernels::kPiece, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Dims terms = gathering->terms_of(i);
      if (!of_floats) {
        result.values.mutable_data<int64_t>()[i] = fold_integers(all, terms, reduction);
        continue;
      }
      const Approx row(picked(all.values, terms), picked(all.variance, terms), result.variance ? &rounding : nullptr);
      const Approx y = fold_floats(row, reduction);
      result.values.mutable_data<double>()[i] = y.value[0];
      if (result.variance) result.variance.mutable_data<double>()[i] = y.variance[0];
    }
  });
  if (result.variance && (reduction == "add" || reduction == "mean")) {
    result.second_look = [gathering, rounding, divides = reduction == "mean"](int64_t i) {
      const Vec terms = picked(gathering->all().values, gathering->terms_of(i));
      return second_look_at_sum(terms.values(), rounding) / (divides ? std::pow(terms.size(), 2) : 1);
    };
  }
  return result;
}

}  // namespace assay::ops
