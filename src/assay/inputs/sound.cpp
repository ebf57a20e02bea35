#include "assay/inputs/sound.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numbers>

#include "assay/base/error.h"
#include "assay/base/parallel.h"
#include "assay/inputs/companions.h"
#include "assay/io/json.h"
#include "assay/io/wav_file.h"
#include "assay/kernels/fourier.h"
#include "assay/tensor/elements.h"

namespace assay::inputs {
namespace {

using std::numbers::pi;

// By a sinc in a Hann window, which also removes what the new rate cannot hold.
std::vector<double> at_rate(const io::Sound& sound, int64_t rate) {
  if (sound.rate == rate) return sound.samples;
  constexpr double kLobes = 16;
  const double step = static_cast<double>(sound.rate) / static_cast<double>(rate);
  const double band = std::min(1.0, 1 / step);
  const int64_t count = ceil_div(std::ssize(sound.samples) * rate, sound.rate);
  require_memory_for(count * sizeof(double));
  std::vector<double> result(count);
  parallel_for(count, 4096, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double centre = static_cast<double>(i) * step;
      const int64_t last = std::min<int64_t>(std::ssize(sound.samples) - 1, std::llround(centre + (kLobes / band)));
      for (int64_t j = std::max<int64_t>(0, std::llround(centre - (kLobes / band))); j <= last; ++j) {
        const double x = pi * (static_cast<double>(j) - centre) * band;
        result[i] += sound.samples[j] * band * (x == 0 ? 1 : std::sin(x) / x) * (1 + std::cos(x / kLobes)) / 2;
      }
    }
  });
  return result;
}

// Slaney's scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
double mel_of(double hertz) {
  return hertz < 1000 ? hertz * 0.015 : 15 + (27 * std::log(hertz / 1000) / std::log(6.4));
}
double hertz_of(double mel) { return mel < 15 ? mel / 0.015 : 1000 * std::pow(6.4, (mel - 15) / 27); }

}  // namespace

SoundRecipe::SoundRecipe(const Model& model, const Path& preprocessor) {
  const Path file = preprocessor.empty() ? file_beside(model.origin, kPreprocessorConfig) : preprocessor;
  if (file.empty() || file == "none") return;
  const std::string help = "save the features in an .npz file, or give --preprocessor none for plain samples";
  const auto read = [&](const io::Json& config) {
    const auto size = [&](const char* key, int64_t usual, int64_t most) {
      const auto value = config.value(key, usual);
      if (value < 1 || value > most) bad_input("{} is {}, and not from 1 to {}", key, value, most);
      return value;
    };
    const std::string kind = config.value("feature_extractor_type", "");
    rate_ = size("sampling_rate", rate_, 192'000);
    normalizes_ = config.value("do_normalize", kind == "Wav2Vec2FeatureExtractor");
    if (kind == "WhisperFeatureExtractor") {
      bands_ = size("feature_size", 80, 512);
      window_ = size("n_fft", window_, 8192);
      hop_ = size("hop_length", hop_, 8192);
      length_ = size("chunk_length", 30, 120) * rate_;
      if (hop_ * 16 < window_ || hop_ < 16 || length_ < std::max(window_, hop_)) bad_input("its frames do not fit");
    } else if (kind != "Wav2Vec2FeatureExtractor" && config.value("feature_size", 0) != 1) {
      throw Error(Cause::kBadInput, text("assay does not make the features of \"{}\"", kind), help);
    }
  };
  io::read_json_file(file, "configuration of a feature extractor", help, read, kLargestConfig);
}

std::vector<double> SoundRecipe::samples_in(const Path& file) const {
  const Bytes content = Bytes::map(file);
  return at_rate(within(file.string(), [&] { return io::decode_wav(content); }), rate_);
}

int64_t SoundRecipe::length_for(const Type& type) const {
  const Shape shape = type.shape.value_or(Shape());
  return bands_ > 0 || shape.empty() || !shape.back().is_number() ? length_ : shape.back().value();
}

// [bands, frames]. The frames are centred, with the sound mirrored at its ends.
std::vector<double> SoundRecipe::log_mel(const std::vector<double>& samples) const {
  constexpr double kHighest = 8000;
  constexpr double kDecades = 8;
  const int64_t frames = length_ / hop_;
  std::vector<double> edges(bands_ + 2);
  for (int64_t i = 0; i < bands_ + 2; ++i)
    edges[i] = hertz_of(mel_of(kHighest) * static_cast<double>(i) / static_cast<double>(bands_ + 1));
  const kernels::Fourier fourier(window_);
  const auto window = static_cast<double>(window_);
  std::vector<double> levels(bands_ * frames);
  parallel_for(frames, 64, [&](int64_t begin, int64_t end) {
    std::vector<kernels::Fourier::Complex> x(window_);
    for (int64_t frame = begin; frame < end; ++frame) {
      for (int64_t i = 0; i < window_; ++i) {
        const int64_t at = std::abs((frame * hop_) + i - (window_ / 2));
        x[i] = samples[std::min(at, (2 * (length_ - 1)) - at)] *
               std::pow(std::sin(pi * static_cast<double>(i) / window), 2);
      }
      fourier.transform(x);
      for (int64_t band = 0; band < bands_; ++band) {
        const auto [low, peak, high] = std::tie(edges[band], edges[band + 1], edges[band + 2]);
        double power = 0;
        for (int64_t bin = 0; bin <= window_ / 2; ++bin) {
          const double hertz = static_cast<double>(bin * rate_) / window;
          if (hertz > low && hertz < high)
            power += std::norm(x[bin]) * std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
        }
        levels[(band * frames) + frame] = std::log10(std::max(power * 2 / (high - low), 1e-10));
      }
    }
  });
  const double lowest = std::ranges::max(levels) - kDecades;
  for (double& level : levels) level = (std::max(level, lowest) + 4) / 4;
  return levels;
}

Tensor SoundRecipe::input_from(std::vector<double> samples, const Type& type) const {
  const int64_t length = length_for(type);
  if (length > 0 && std::ssize(samples) > length) samples.resize(length);
  if (normalizes_) {
    const auto count = static_cast<double>(samples.size());
    const double mean = std::ranges::fold_left(samples, 0.0, std::plus{}) / count;
    double squares = 0;
    for (const double x : samples) squares += (x - mean) * (x - mean);
    for (double& x : samples) x = (x - mean) / std::sqrt((squares / count) + 1e-7);
  }
  if (length > 0) samples.resize(length);
  if (bands_ > 0) return tensor_of(type.dtype, {1, bands_, length_ / hop_}, log_mel(samples));
  Dims dims(std::max<size_t>(type.shape.value_or(Shape(2)).size(), 1), 1);
  dims.back() = std::ssize(samples);
  return tensor_of(type.dtype, dims, samples);
}

}  // namespace assay::inputs
