#include "assay/ops/distribution.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "assay/base/text.h"
#include "assay/ops/estimate.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

// By Bernstein's inequality, for a sum of independent terms that each lie within 1 of their mean.
bool is_unlikely(double excess, double variance) {
  return std::abs(excess) > kBar * std::sqrt(variance) + kBar * kBar / 3;
}

}  // namespace

std::string object_to_draws(const Tensor& draws, const std::function<double(double)>& share_below, double unit) {
  std::vector<double> values = numbers_of(draws);
  const auto count = static_cast<double>(values.size());
  // Neighbours must not go together, and the spread is seen sooner in a moment than in the distribution function.
  double neighbours = 0;
  double spread = 0;
  double previous = 0;
  double blur = 0;
  for (const double x : values) {
    const double low = share_below(x - 2 * unit * std::abs(x));
    const double high = share_below(x + 2 * unit * std::abs(x));
    if (!std::isfinite(x) || low > 1 || high < 0)
      return text("the engine draws {:.6g}, which the distribution never gives", x);
    const double centred = std::clamp(low + high - 1, -1.0, 1.0);
    neighbours += centred * previous;
    spread += centred * centred - 1.0 / 3;
    blur += (high - low) * (high - low);
    previous = centred;
  }
  // Kolmogorov's distance.
  std::ranges::sort(values);
  const double limit = kBar / 2 / std::sqrt(count);
  for (size_t i = 0; i < values.size(); ++i) {
    const double x = values[i];
    const double share = static_cast<double>(i) / count;
    if (share_below(x - 2 * unit * std::abs(x)) - share > limit ||
        share - share_below(x + 2 * unit * std::abs(x)) > limit) {
      return text("{:.1f}% of the engine's {} draws lie below {:.4g}, where {:.1f}% should", 100 * share, values.size(),
                  x, 100 * std::clamp(share_below(x), 0.0, 1.0));
    }
  }
  if (is_unlikely(std::max(std::abs(spread) - blur, 0.0), count * 4 / 45)) {
    return text("the engine's {} draws are spread too {}", values.size(), spread > 0 ? "widely" : "narrowly");
  }
  return is_unlikely(neighbours, count / 9) && blur < 1 ? "the engine's neighbouring draws are not independent" : "";
}

std::string object_to_trials(std::span<const double> outcomes, const std::function<double(size_t)>& chance_of) {
  // The unlikely and the likely trials apart, or errors in them could cancel.
  struct Tally {
    double trials, successes, expected, variance;
  };
  std::array<Tally, 2> tallies{};
  for (size_t i = 0; i < outcomes.size(); ++i) {
    const double chance = std::clamp(chance_of(i), 0.0, 1.0);
    if ((outcomes[i] != 0 && !(std::abs(outcomes[i] - 1) <= kConversionSlack)) || std::abs(outcomes[i] - chance) == 1) {
      return text("the engine draws {} where the chance of a 1 is {:.3g}", outcomes[i], chance);
    }
    Tally& tally = tallies[chance < 0.5 ? 0 : 1];
    tally = {tally.trials + 1, tally.successes + outcomes[i], tally.expected + chance,
             tally.variance + chance * (1 - chance)};
  }
  for (const auto& [trials, successes, expected, variance] : tallies) {
    if (!is_unlikely(successes - expected, variance)) continue;
    return text("{} of {} trials succeed in the engine, where about {:.0f} should", successes, trials, expected);
  }
  return {};
}

}  // namespace assay::ops
