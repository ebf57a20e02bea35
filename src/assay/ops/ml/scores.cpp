#include "assay/ops/ml/scores.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/ops/outcomes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/strings.h"

namespace assay::ops {

Item features_of(Composer& k) {
  k.c.require_rank(0, 1, 2);
  const Item x = k.c.rank(0) == 1 ? Composer::reshape(k.input(0), {1, k.c.shape(0)[0]}) : k.input(0);
  return x.dtype() == DType::kFloat32 ? x : k.cast(x, DType::kFloat32);
}

Item listed_floats(Composer& k, std::string_view name, const Item& like) {
  if (!k.c.has(name)) return {};
  const std::vector<double> numbers(std::from_range, k.c.numbers(name));
  return Item(tensor_of(like.dtype(), {std::ssize(numbers)}, numbers));
}

Tensor class_labels(ShapeContext& c, std::string_view of_integers) {
  const Dims integers = c.integers(of_integers, Dims{});
  const std::vector<std::string> strings =
      c.has("classlabels_strings") ? c.strings("classlabels_strings") : std::vector<std::string>();
  if (strings.empty() == integers.empty()) invalid_model("it needs one list of class labels");
  return strings.empty() ? list(integers).estimate.values : vector_of_strings(strings);
}

Item post_transformed(Composer& k, const Item& scores) {
  const std::string how = k.c.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  if (how == "PROBIT") unsupported("engines only approximate the transform PROBIT, and ONNX does not say how well");
  Item y = scores;
  if (how == "SOFTMAX_ZERO")
    y = k("Where", {k("Equal", {y, Composer::number(y, 0)}), Composer::number(y, -INFINITY), y});
  if (how != "NONE") y = k(how == "LOGISTIC" ? "Sigmoid" : "Softmax", {y});
  return y.dtype() == DType::kFloat32 ? y : k.cast(y, DType::kFloat32);
}

void set_best_labels(EvalContext& c, const Estimate& scores, const Tensor& labels) {
  const int64_t classes = scores.dims()[1];
  if (classes != labels.size())
    invalid_model("it has {} for {}", counted(labels.size(), "label"), counted(classes, "score"));
  const auto bar = [&](int64_t at) { return kBar * std::sqrt(scores.variance_at(at)); };
  const std::vector<double> numbers = numbers_of(scores.values);
  Dims best;
  std::vector<Dims> rivals(scores.dims()[0]);
  for (const auto [sample, row] : numbers | std::views::chunk(classes) | std::views::enumerate) {
    const int64_t top = best.emplace_back(std::ranges::max_element(row) - row.begin());
    for (int64_t other = 0; other < classes; ++other) {
      const double reach = bar(sample * classes + top) + bar(sample * classes + other);
      if (other != top && !(row[top] - row[other] >= reach)) rivals[sample].push_back(other);
    }
  }
  const Estimate chosen(take_along(labels, 0, best));
  if (c.rounding_mode().kind != RoundingMode::Kind::kBars || std::ranges::all_of(rivals, &Dims::empty))
    return c.set_output(chosen);
  c.set_open_output(chosen, [chosen, rivals, all = Estimate(labels)](const Tensor& got) {
    for (int64_t i = 0; i < got.size(); ++i) {
      const auto is_given = [&](int64_t rival) { return may_be_element(got, i, all, rival); };
      if (may_be_element(got, i, chosen, i) || std::ranges::any_of(rivals[i], is_given)) continue;
      return text("{}, the reference {}", describe_engine_element(got, i), element_text(chosen.values, i));
    }
    return std::string();
  });
}

}  // namespace assay::ops
