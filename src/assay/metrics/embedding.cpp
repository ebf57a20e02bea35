#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "assay/metrics/tasks.h"
#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

double dot_of(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

class Embedding : public Task {
 public:
  explicit Embedding(int64_t width) : width_(width) {
    metrics = {{.name = "cosine", .is_share = false}, {.name = "error", .is_loss = true}};
  }

  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    return {.values = numbers_of(row_of(results.at(outputs[0]), example, row))};
  }

  // The totals are the samples, their mean cosines, and their squared relative errors.
  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    if (truth.values.size() != got.values.size()) {
      if (has_labels)
        bad_input("the model gives {} for a sample, and its label has {}", counted(std::ssize(got.values), "value"),
                  truth.values.size());
      return {{{0, 1}, {2, 1}}};
    }
    double sum = 0;
    double vectors = 0;
    for (const auto [a, b] :
         std::views::zip(truth.values | std::views::chunk(width_), got.values | std::views::chunk(width_))) {
      const double lengths = std::sqrt(dot_of(a, a) * dot_of(b, b));
      sum += lengths != 0 ? dot_of(a, b) / lengths : static_cast<double>(std::ranges::equal(a, b));
      ++vectors;
    }
    return {{{0, 1}, {1, vectors > 0 ? sum / vectors : 1}, {2, distance(truth, got)}}};
  }

  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return summary_of_totals(tallies, [](std::span<const double> totals) {
      return std::vector{totals[1] / totals[0], std::sqrt(totals[2] / totals[0])};
    });
  }

  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    return relative_square_error(original.values, got.values);
  }

 private:
  [[nodiscard]] Answer label(const Example& example, int64_t row) const override {
    return {.values = target_of(example, row)};
  }

  int64_t width_;
};

bool is_embedding(size_t output, const Clues& clues) {
  constexpr int64_t kNarrowest = 16;
  const Dims dims = clues.row_dims(output);
  if (dims.empty() || dims.size() > 2 || dims.back() < kNarrowest) return false;
  if (clues.is_named(output, {"embed", "hidden", "feature", "pooler"})) return true;
  const Node* last = clues.last_node(output);
  if (last != nullptr && last->op_type.contains("Normalization")) return true;
  std::vector<double> vector(dims.back());
  read(clues.first(output), 0, vector);
  return std::abs(dot_of(vector, vector) - 1) < 1e-2 && std::ranges::min(vector) < 0;
}

}  // namespace

std::shared_ptr<Task> embedding_task(const Clues& clues) {
  std::vector<size_t> fitting = clues.arrays();
  if (!clues.is_asked && std::ranges::any_of(fitting, [&](size_t output) { return clues.is_named(output, {"logit"}); }))
    return nullptr;
  std::erase_if(fitting, [&](size_t output) {
    const Tensor& tensor = clues.first(output);
    return !is_float(tensor.dtype()) || tensor.size() == 0 || clues.row_dims(output).empty() ||
           !(clues.is_asked || is_embedding(output, clues));
  });
  if (fitting.empty()) return nullptr;
  // A pooled vector is what its users compare.
  const size_t output = std::ranges::min(fitting, {}, [&](size_t each) { return clues.row_dims(each).size(); });
  const int64_t width = clues.row_dims(output).back();
  const auto task = std::make_shared<Embedding>(width);
  task->outputs = {output};
  task->has_labels = clues.examples.all[0].target && std::ssize(target_of(clues.examples.all[0], 0)) >= width;
  task->reading = text("{} has vectors of {} values", clues.name(output), width);
  return task;
}

}  // namespace assay::metrics
