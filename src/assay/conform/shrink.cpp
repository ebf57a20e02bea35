#include "assay/conform/shrink.h"

#include <algorithm>
#include <array>

#include "assay/interp/evaluate.h"
#include "assay/io/model_text.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::conform {
namespace {

// Shrinking is limited to this many runs of the engine. A crash or a hang counts as several, since it costs a restart.
constexpr int kMostRuns = 80;
constexpr int kMostConversions = 24;
constexpr int kCostOfCrash = 8;

bool broadcasts_to(const Dims& dims, const Dims& whole) {
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  return dims.size() <= whole.size() && std::ranges::equal(dims, std::span(whole).last(dims.size()), fits);
}

class Shrinker {
 public:
  Shrinker(CaseRunner& case_runner, const Recipe& recipe, Result failure)
      : case_runner_(case_runner), recipe_(recipe), best_(std::move(failure)), seen_{key_of(best_.example)} {}

  Result shrink() {
    if (best_.crash.rule == Rule::kEngineHang) return best_;
    attempt([](Plan& plan) { plan.edge = EdgeCase::kOrdinary; });
    attempt([](Plan& plan) { plan.has_real_sizes = false; });
    if (!recipe_.copy && !keep_one_element()) {
      while (lower_choices()) {
      }
      attempt([](Plan& plan) { plan.edge = EdgeCase::kOrdinary; });
      if (!keep_one_element() && !best_.example.plan.has_real_sizes) replace_values_with_ones();
    }
    case_runner_.isolate(best_);
    best_.is_shrunk = true;
    return best_;
  }

 private:
  static std::string key_of(const Case& example) {
    std::string key = io::print_model(example.model);
    for (const Tensor& tensor : example.data) key += tensor.bytes().view();
    return key;
  }

  template <class Change>
  bool attempt(const Change& change) {
    const int most = case_runner_.info().converts ? kMostConversions : kMostRuns;
    if (runs_ >= (best_.example.plan.has_real_sizes ? 2 : 1) * most) return false;
    Plan plan = best_.example.plan;
    change(plan);
    std::optional<Case> example = make_case(recipe_, plan);
    if (!example || !seen_.insert(key_of(*example)).second) return false;
    Result result = case_runner_.examine(*std::move(example));
    runs_ += result.crash.rule == Rule::kNone ? 1 : kCostOfCrash;
    if (result.status != best_.status || result.crash.rule != best_.crash.rule) return false;
    best_ = std::move(result);
    return true;
  }

  [[nodiscard]] std::vector<int64_t> choices() const { return best_.example.plan.choices.value_or(Dims()); }

  // Tries a lower value for each of the plan's choices. Returns whether any was lowered.
  bool lower_choices() {
    bool has_lowered = false;
    for (size_t i = 0; i < choices().size(); ++i) {
      const int64_t now = choices()[i];
      // A simpler alternative may make fewer choices of its own, and the later ones must keep their meaning.
      for (const auto& [lower, unused] :
           std::to_array<std::pair<int64_t, size_t>>({{0, 0}, {0, 1}, {0, 2}, {1, 0}, {now / 2, 0}})) {
        Dims changed = choices();
        if (i + unused >= changed.size() || (unused > 0 && now > 1)) continue;
        changed[i] = lower;
        changed.erase(changed.begin() + i + 1, changed.begin() + i + 1 + unused);
        if (lower >= now || !attempt([&](Plan& plan) { plan.choices = changed; })) continue;
        has_lowered = true;
        break;
      }
    }
    return has_lowered;
  }

  // An elementwise node's fault is usually in one value, which smaller shapes would lose.
  bool keep_one_element() {
    const std::optional<verify::Mismatch> mismatch = best_.mismatch;
    if (!mismatch || mismatch->comparison.outside == 0 || mismatch->part.nodes.size() > 1 ||
        !interp::is_elementwise(*mismatch->part.nodes[0], best_.example.model)) {
      return false;
    }
    const std::vector<Tensor> data = best_.example.data;
    return attempt([&](Plan& plan) {
      for (size_t i = 0; i < data.size(); ++i) {
        if (data[i].rank() == 0 || bits_of(data[i].dtype()) < 8) continue;
        // In a graph, earlier nodes may have changed the shape.
        if (!broadcasts_to(data[i].dims(), mismatch->got.dims())) continue;
        plan.replaced[i] =
            take_blocks(broadcast_to(data[i], mismatch->got.dims()), std::array{mismatch->comparison.worst}, 1, {1});
      }
    });
  }

  void replace_values_with_ones() {
    for (size_t i = 0; i < best_.example.data.size(); ++i) {
      const Tensor first = best_.example.data[i];
      if (!is_numeric(first.dtype()) || bits_of(first.dtype()) < 8) continue;
      const Tensor one = scalar_of(first.dtype(), 1);
      for (int64_t length = first.size(); length > 0 && length * 8 >= first.size(); length /= 2) {
        for (int64_t begin = 0; begin < first.size(); begin += length) {
          Dims picks(first.size());
          for (int64_t at = 0; at < first.size(); ++at) picks[at] = at >= begin && at < begin + length ? -1 : at;
          attempt(
              [&](Plan& plan) { plan.replaced[i] = take_blocks(best_.example.data[i], picks, 1, first.dims(), one); });
        }
      }
    }
  }

  CaseRunner& case_runner_;
  const Recipe& recipe_;
  Result best_;
  std::set<std::string> seen_;
  int runs_ = 0;
};

}  // namespace

Result shrink(CaseRunner& case_runner, const Recipe& recipe, Result failure) {
  return Shrinker(case_runner, recipe, std::move(failure)).shrink();
}

}  // namespace assay::conform
