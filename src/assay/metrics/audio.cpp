#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "assay/base/parallel.h"
#include "assay/kernels/fourier.h"
#include "assay/metrics/tasks.h"
#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

constexpr int64_t kWindow = 512, kHop = 256, kBins = (kWindow / 2) + 1;
constexpr double kAudibleRange = 60;  // in dB below the loudest bin of the true sound
constexpr int64_t kMostWarp = 200;    // in frames

// The power in dB, for each frame and frequency. A sound that is too short is filled up with silence.
std::vector<double> spectrum_of(std::span<const double> wave) {
  const kernels::Fourier fourier(kWindow);
  std::vector<double> levels;
  std::vector<kernels::Fourier::Complex> frame(kWindow);
  for (int64_t start = 0; start == 0 || start + kWindow <= std::ssize(wave); start += kHop) {
    for (int64_t i = 0; i < kWindow; ++i) {
      const double hann = 0.5 - (0.5 * std::cos(2 * std::numbers::pi * static_cast<double>(i) / kWindow));
      frame[i] = start + i < std::ssize(wave) ? hann * wave[start + i] : 0;
    }
    fourier.transform(frame);
    for (int64_t bin = 0; bin < kBins; ++bin) levels.push_back(10 * std::log10(std::norm(frame[bin]) + 1e-30));
  }
  return levels;
}

// The log-spectral distance in dB. Sounds of different lengths are first aligned by dynamic time warping.
double spectral_distance(std::span<const double> a, std::span<const double> b) {
  const double floor = std::ranges::max(a) - kAudibleRange;
  const auto between = [&](int64_t i, int64_t j) {
    double squares = 0;
    for (const auto [x, y] : std::views::zip(a.subspan(i * kBins, kBins), b.subspan(j * kBins, kBins))) {
      const double gap = std::max(x, floor) - std::max(y, floor);
      squares += gap * gap;
    }
    return std::sqrt(squares / kBins);
  };
  const int64_t rows = std::ssize(a) / kBins;
  const int64_t columns = std::ssize(b) / kBins;
  const int64_t reach = rows == columns ? 0 : kMostWarp + ceil_div(columns, rows);
  using Route = std::pair<double, double>;  // its cost and its length
  std::vector<Route> before(columns + 1, {INFINITY, 0});
  before[0] = {0, 0};
  for (int64_t i = 0; i < rows; ++i) {
    std::vector<Route> now(columns + 1, {INFINITY, 0});
    const int64_t middle = i * columns / rows;
    for (int64_t j = std::max<int64_t>(middle - reach, 0); j <= std::min(middle + reach, columns - 1); ++j) {
      const Route best = std::min({before[j], before[j + 1], now[j]});
      now[j + 1] = {best.first + between(i, j), best.second + 1};
    }
    before = std::move(now);
  }
  return before.back().first / before.back().second;
}

class Audio : public Task {
 public:
  Audio() { metrics = {{"spectral_distance", true, false}}; }

  [[nodiscard]] Answer answer(const std::vector<Tensor>& results, const Example& example, int64_t row) const override {
    return {.values = spectrum_of(numbers_of(row_of(results.at(outputs[0]), example, row)))};
  }

  [[nodiscard]] Tally tally(const Answer& truth, const Answer& got) const override {
    return {{{0, 1}, {1, spectral_distance(truth.values, got.values)}}};
  }

  [[nodiscard]] Summary summarize(std::span<const Tally> tallies) const override {
    return summary_of_totals(tallies,
                             [](std::span<const double> totals) { return std::vector{totals[1] / totals[0]}; });
  }

  [[nodiscard]] double distance(const Answer& original, const Answer& got) const override {
    return std::pow(spectral_distance(original.values, got.values), 2);
  }

 private:
  [[nodiscard]] Answer label(const Example& example, int64_t row) const override {
    return {.values = spectrum_of(target_of(example, row))};
  }
};

// A sound is long, swings about zero, and is much the same from one value to the next.
bool is_sound(const Tensor& tensor) {
  constexpr int64_t kShortest = 2000;
  const std::vector<double> wave = numbers_of(tensor);
  double sum = 0;
  double power = 0;
  double lagged = 0;
  for (const auto [x, next] : wave | std::views::pairwise) {
    sum += x;
    power += x * x;
    lagged += x * next;
  }
  return tensor.size() >= kShortest && lagged > 0.6 * power &&
         sum * sum < 0.1 * power * static_cast<double>(wave.size());
}

}  // namespace

std::shared_ptr<Task> audio_task(const Clues& clues) {
  for (const size_t output : clues.arrays()) {
    if (!is_float(clues.first(output).dtype()) || clues.row_dims(output).size() != 1) continue;
    if (!clues.is_asked && !is_sound(clues.first(output))) continue;
    const auto task = std::make_shared<Audio>();
    task->outputs = {output};
    task->has_labels = static_cast<bool>(clues.examples.all[0].target);
    task->reading = clues.name(output) + " has a waveform";
    return task;
  }
  return nullptr;
}

}  // namespace assay::metrics
