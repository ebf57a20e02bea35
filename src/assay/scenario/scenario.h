#pragma once

#include "assay/inputs/samples.h"
#include "assay/scenario/decoder.h"

// A scenario runs a model that keeps a state as its application does: in steps, each of which gets the state of the
// last. Some of those runs are the samples that a command then works on.
namespace assay::scenario {

// What a decoder is given.
struct Prompt {
  Tokens tokens;
  TensorMap others;  // as for a Generation
};

// One text or one stream, as it was run.
struct Transcript {
  TensorMap first, last;        // the inputs of two runs; for a decoder, of the prefill and of the last step
  std::vector<Tensor> outputs;  // of the last
  std::exception_ptr failure;   // what ended it there

  // Of a decoder.
  Prompt prompt;
  Tokens tokens;                // those that the steps read
  std::vector<Tensor> results;  // after the prefill and after each step
};

class Scenario {
 public:
  // Null for a model that runs once. The model must be in order.
  static std::shared_ptr<Scenario> of(const Model& model, const inputs::Options& options, std::vector<Finding>& notes);

  virtual ~Scenario() = default;

  std::vector<State> states;
  std::vector<std::string> names;  // of the texts or streams

  [[nodiscard]] virtual const Decoder* decoder() const { return nullptr; }
  [[nodiscard]] virtual Transcript play(size_t index, const Run& run) const = 0;
  // What a check tries besides. For a decoder that is a padded batch, and a text that is longer than its window.
  [[nodiscard]] virtual std::vector<inputs::Sample> further(const Transcript& first, const Run& run) const = 0;
  // Those of them that pass a window of so many tokens.
  [[nodiscard]] virtual std::vector<inputs::Sample> past_window(int64_t /*window*/, const Transcript& /*first*/,
                                                                const Run& /*run*/) const {
    return {};
  }
  // What a comparison of two models tries besides that. For a decoder it is a step of several tokens.
  [[nodiscard]] virtual std::vector<inputs::Sample> unusual(const Transcript& /*first*/, const Run& /*run*/) const {
    return {};
  }
  // What quality is measured on. A decoder with no data writes `count` texts.
  [[nodiscard]] virtual std::vector<inputs::Sample> data(int64_t count) const = 0;
};

// Two for each text or stream: its first run and its last. `watch` sees each transcript as it is made.
std::vector<inputs::Sample> samples_of(const std::shared_ptr<const Scenario>& scenario, const Run& run,
                                       const std::function<void(size_t, const Transcript&)>& watch = {});

// The samples of a model with no scenario: tensors, pictures, text or sound.
std::vector<inputs::Sample> single_runs(const Model& model, const inputs::Options& options);

// These are as those of inputs/samples.h, and also take text, sound and scenarios.
std::vector<inputs::Sample> find_samples(const Model& model, const inputs::Options& options);
std::vector<inputs::Sample> further_samples(const Model& model, const inputs::Options& options);
// For comparing two models. Each decoder is taken past its own window, since only one may have a limit.
std::vector<inputs::Sample> further_samples(const Model& a, const Model& b, const inputs::Options& options);
std::optional<inputs::Sample> other_sample(const Model& model, const inputs::Options& options, uint64_t number);
inputs::Sample first_sample(const Model& model, const inputs::Options& options);

// As Scenario::data(), for any model. `count` is how many are made up if there are no files.
std::vector<inputs::Sample> data_samples(const Model& model, inputs::Options options, int64_t count);

}  // namespace assay::scenario
