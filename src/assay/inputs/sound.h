#pragma once

#include "assay/inputs/options.h"

// From a WAV file to what a speech model takes.
namespace assay::inputs {

class SoundRecipe {
 public:
  // By the Hugging Face preprocessor_config.json that is given, or that lies beside the model. With none, the model
  // gets the samples themselves.
  SoundRecipe(const Model& model, const Path& preprocessor);

  [[nodiscard]] int64_t rate() const { return rate_; }
  // For a model that is told the rate.
  void set_rate(int64_t rate) { rate_ = rate; }

  // At that rate.
  [[nodiscard]] std::vector<double> samples_in(const Path& file) const;
  [[nodiscard]] Tensor input_from(std::vector<double> samples, const Type& type) const;
  // How many samples an input of that type holds, or 0 for any number.
  [[nodiscard]] int64_t length_for(const Type& type) const;

 private:
  [[nodiscard]] std::vector<double> log_mel(const std::vector<double>& samples) const;

  int64_t rate_ = 16000;
  bool normalizes_ = false;
  int64_t bands_ = 0, window_ = 400, hop_ = 160, length_ = 0;  // of Whisper's spectrogram, if there are bands
};

}  // namespace assay::inputs
