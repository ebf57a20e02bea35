#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/parallel.h"
#include "assay/kernels/vec.h"
#include "assay/metrics/tasks.h"
#include "assay/scenario/decoder.h"
#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

using kernels::Vec;

// What two models say at one place of a text.
struct NextToken {
  double divergence = 0;
  bool agrees = false;
  double log_total = 0;  // of the second model's odds
};

NextToken next_token_at(const Tensor& original, const Tensor& got, int64_t place) {
  constexpr double kLeastLogit = -1e30;
  const int64_t width = original.dims().back();
  std::array<std::vector<double>, 2> scores{std::vector<double>(width), std::vector<double>(width)};
  read(original, place * width, scores[0]);
  read(got, place * width, scores[1]);
  const auto top = std::array{std::ranges::max_element(scores[0]), std::ranges::max_element(scores[1])};
  double total = 0;
  double other_total = 0;
  double weighted_gap = 0;
  for (int64_t at = 0; at < width; at += kernels::kPiece) {
    const auto piece = [&](size_t i) {
      return max(Vec::view(std::span(scores.at(i)).subspan(at, std::min(kernels::kPiece, width - at))) - *top.at(i),
                 kLeastLogit);
    };
    const Vec own = piece(0);
    const Vec other = piece(1);
    const Vec odds = exp(own);
    total += sum_of(odds);
    other_total += sum_of(exp(other));
    weighted_gap += sum_of(odds * (own - other));
  }
  const double divergence = (weighted_gap / total) + std::log(other_total / total);
  return {std::isnan(divergence) ? INFINITY : std::max(divergence, 0.0),
          top[0] - scores[0].begin() == top[1] - scores[1].begin() && !std::isnan(divergence),
          *top[1] + std::log(other_total)};
}

class Language : public Task {
 public:
  explicit Language(const Graph& graph) : tokens_(scenario::token_input(graph)->name) {
    metrics = {{.name = "divergence", .is_loss = true, .is_share = false},
               {.name = "top_token", .is_counted = true, .counts_per_sample = 100},
               {.name = "perplexity", .is_loss = true, .is_share = false, .needs_no_labels = true}};
    const auto mask =
        std::ranges::find_if(graph.inputs, [](const Value* input) { return scenario::is_text_mask(*input); });
    if (mask != graph.inputs.end()) mask_ = (*mask)->name;
  }

  // Its classes are the text's tokens, with -1 for padding.
  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    const TensorMap feeds = example.feeds();
    const auto own_row = [&](const Tensor& all, int64_t width) {
      const int64_t count = all.size() / all.dims()[0];
      const size_t bytes = byte_size(all.dtype(), count);
      return Tensor(all.dtype(), {count / width, width},
                    all.bytes().part(all.bytes().view().substr(row * bytes, bytes)));
    };
    const Tensor& all = results.at(outputs[0]);
    if (!all.is_array() || all.rank() < 2 || all.size() == 0 || row >= all.dims()[0])
      bad_input("{}: the scores are {}", example.name, all.type_text());
    Answer found{.classes = integers_of(own_row(feeds.at(tokens_), 1)), .scores = own_row(all, all.dims().back())};
    if (feeds.contains(mask_) && feeds.at(mask_).dims() == feeds.at(tokens_).dims()) {
      for (const auto [token, is_token] : std::views::zip(found.classes, numbers_of(own_row(feeds.at(mask_), 1))))
        token = is_token != 0 ? token : -1;
    }
    return found;
  }

  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    if (truth.scores.dims() != got.scores.dims())
      bad_input("the scores are {}, and the model's {}", got.scores.type_text(), truth.scores.type_text());
    const int64_t places = std::min(got.scores.dims()[0], std::ssize(truth.classes));
    const int64_t width = got.scores.dims()[1];
    std::vector<NextToken> all(places);
    parallel_for(places, 1,
                 [&](int64_t place, int64_t /*end*/) { all[place] = next_token_at(truth.scores, got.scores, place); });
    std::array<double, 5> sums{};
    const auto tokens = std::span(truth.classes).last(places);
    for (const auto [place, next] : std::views::enumerate(all)) {
      if (tokens[place] < 0) continue;
      ++sums[kPlaces];
      sums[kDivergence] += next.divergence;
      sums[kAgreed] += next.agrees ? 1 : 0;
      if (place + 1 == places || tokens[place + 1] < 0 || tokens[place + 1] >= width) continue;
      ++sums[kPredicted];
      sums[kSurprise] += next.log_total - number_at(got.scores, (place * width) + tokens[place + 1]);
    }
    return {{std::from_range, std::views::enumerate(sums)}};
  }

  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return summary_of_totals(tallies, [](std::span<const double> totals) {
      return std::vector{totals[kDivergence] / totals[kPlaces], totals[kAgreed] / totals[kPlaces],
                         std::exp(totals[kSurprise] / totals[kPredicted])};
    });
  }

  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    return loss(tally(original, got));
  }

 private:
  static constexpr size_t kPlaces = 0, kDivergence = 1, kAgreed = 2, kPredicted = 3, kSurprise = 4;

  [[nodiscard]] Answer label(const Example& /*example*/, int64_t /*row*/) const override { return {}; }

  std::string tokens_, mask_;
};

}  // namespace

double mean_divergence(const Tensor& original, const Tensor& got) {
  if (original.dims() != got.dims()) return INFINITY;
  if (original.size() == 0 || original.rank() == 0) return 0;
  const int64_t width = original.dims().back();
  std::vector<double> all(original.size() / width);
  parallel_for(std::ssize(all), 1, [&](int64_t place, int64_t /*end*/) {
    if (!std::isnan(number_at(original, place * width))) all[place] = next_token_at(original, got, place).divergence;
  });
  return std::ranges::fold_left(all, 0.0, std::plus{}) / static_cast<double>(all.size());
}

bool is_language_model(const Model& model) {
  const std::vector<scenario::State> states = scenario::find_states(*model.graph, {});
  return scenario::Decoder::fits(model, states) && scenario::gives_token_scores(*model.graph, states);
}

std::shared_ptr<Task> language_task(const Clues& clues) {
  const Graph& graph = *clues.model.graph;
  const std::vector<scenario::State> states = scenario::find_states(graph, clues.data.inputs.scenario);
  if (scenario::token_input(graph) == nullptr || !scenario::gives_token_scores(graph, states) ||
      !(clues.is_asked || scenario::Decoder::fits(clues.model, states)))
    return nullptr;
  const size_t output = scenario::result_among(graph, states);
  if (clues.first(output).rank() < 2) return nullptr;
  const auto task = std::make_shared<Language>(graph);
  task->outputs = {output};
  // The cache counts only by what it does to the scores.
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    if (std::ranges::contains(states, i, &scenario::State::output) || clues.name(i).starts_with("present"))
      task->outputs.push_back(i);
  }
  task->reading = text("{} has the scores of {} tokens", clues.name(output), clues.first(output).dims().back());
  return task;
}

}  // namespace assay::metrics
